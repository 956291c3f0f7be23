struct PhantomData(String);

#[derive(matog::GpuArray)]
struct Item {
    mass: f32,
    name: PhantomData, // error: is not the `PhantomData` of `std::marker`
}

fn main() {}

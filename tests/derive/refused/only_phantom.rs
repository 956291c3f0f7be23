#[derive(matog::GpuArray)]
struct Item<T>(std::marker::PhantomData<T>); // error: needs at least one field that holds data

fn main() {}

//! Derived enums: their names in a kernel, and what becomes of a value that is no variant.

use matog::ErrorKind::{Compile, Invalid};

use crate::*;

cases![
    a_kernel_knows_the_variants_by_name,
    the_least_and_the_greatest_values_are_kept,
    a_value_that_is_no_variant_is_an_error_at_download,
    a_host_array_holds_only_variants,
    a_variable_holds_only_variants,
    a_file_may_declare_the_enum_itself,
    a_variant_must_have_the_same_value_in_the_file,
    a_parameter_of_another_enum_is_explained,
    a_field_of_another_width_is_explained,
    two_types_cannot_share_a_name,
];

/// It has no variant that is zero.
#[derive(GpuArray, Clone, Copy, Debug, PartialEq)]
#[repr(i16)]
enum Phase {
    Solid = -2,
    Liquid = 5,
    Gas,
}
use Phase::*;

#[derive(GpuArray, Clone, Copy, Debug, PartialEq)]
struct Cell {
    heat: f32,
    phase: Phase,
    earlier: [Phase; 2],
}

const ICE: Cell = Cell { heat: 1.0, phase: Solid, earlier: [Liquid, Liquid] };
const STEAM: Cell = Cell { phase: Gas, ..ICE };

fn a_kernel_knows_the_variants_by_name(target: Target) {
    let device = target.device();
    let kernel = twin(
        &device,
        "__global__ void k(matog::Array<Cell> auto c, matog::Array<Phase> auto old, Phase last) {
            auto i = matog::index();
            if (i >= c.size()) return;
            Cell copy = c[i];
            old[i] = copy.phase;
            c[i].earlier[i % 2] = c[i].phase;
            switch (c[i].phase) {
                case Phase::Solid: c[i].phase = Phase::Liquid; break;
                default: c[i].phase = last;
            }
        }",
        "__kernel void k(matog_array(Cell) c, __global Phase* old, Phase last) {
            long i = get_global_id(0);
            if (i >= c.size) return;
            old[i] = load_c(c, i).phase;
            *c_earlier(c, i, i % 2) = *c_phase(c, i);
            switch (*c_phase(c, i)) {
                case Phase_Solid: *c_phase(c, i) = Phase_Liquid; break;
                default: *c_phase(c, i) = last;
            }
        }",
    );
    let mut cells = device.array("cells", &[ICE, STEAM]).unwrap();
    let mut old = device.zeroed::<Phase>("old", 2).unwrap();
    unsafe { kernel.launch(2, (&mut cells, &mut old, Solid)) }.unwrap();
    let expected = [
        Cell { phase: Liquid, earlier: [Solid, Liquid], ..ICE },
        Cell { phase: Solid, earlier: [Liquid, Gas], ..ICE },
    ];
    assert_eq!(cells.to_vec().unwrap(), expected);
    assert_eq!(old.to_vec().unwrap(), [Solid, Gas]);
}

fn the_least_and_the_greatest_values_are_kept(target: Target) {
    #[derive(GpuArray, Clone, Copy, Debug, PartialEq)]
    #[repr(i64)]
    enum Signed {
        Least = i64::MIN,
        Greatest = i64::MAX,
    }
    #[derive(GpuArray, Clone, Copy, Debug, PartialEq)]
    #[repr(u64, align(16))]
    #[expect(non_camel_case_types, reason = "C++ reserves the name")]
    enum Unsigned {
        default,
        Greatest = u64::MAX,
    }
    let device = target.device();
    let kernel = twin(
        &device,
        "__global__ void k(Signed* s, Unsigned* u) {
            if (matog::index() > 0) return;
            s[0] = Signed::Least, s[1] = Signed::Greatest, u[0] = Unsigned::default_, u[1] = Unsigned::Greatest;
        }",
        "__kernel void k(__global Signed* s, __global Unsigned* u) {
            if (get_global_id(0) > 0) return;
            s[0] = Signed_Least, s[1] = Signed_Greatest, u[0] = Unsigned_default, u[1] = Unsigned_Greatest;
        }",
    );
    let mut signed = device.zeroed::<Signed>("signed", 2).unwrap();
    let mut unsigned = device.zeroed::<Unsigned>("unsigned", 2).unwrap();
    unsafe { kernel.launch(1, (&mut signed, &mut unsigned)) }.unwrap();
    assert_eq!(signed.to_vec().unwrap(), [Signed::Least, Signed::Greatest]);
    assert_eq!(unsigned.to_vec().unwrap(), [Unsigned::default, Unsigned::Greatest]);
}

fn a_value_that_is_no_variant_is_an_error_at_download(target: Target) {
    let device = target.device();
    let mut cells = device.array("cells", &[ICE; 4]).unwrap();
    cells.pin(&Layout::aos()).unwrap();
    cells.write_field("earlier[1]", 2, &[-3_i16]).unwrap();
    let cause = "array `cells`: in element 2, `earlier[1]` is -3, which is no variant of `Phase`";
    assert_fails(cells.read(1..), Invalid, &[cause]);
    let mut values = [STEAM; 4];
    assert_fails(cells.read_into(0, &mut values), Invalid, &[cause]);
    assert_eq!(values, [ICE, ICE, STEAM, STEAM]);
    assert_fails(cells.read_field::<Phase>("earlier[1]", ..), Invalid, &["element 2 is -3"]);
    assert_eq!(cells.read_field::<i16>("earlier[1]", ..).unwrap(), [5, 5, -3, 5]);
    assert_fails(cells.read_field::<u16>("phase", ..), Invalid, &["is `Phase`, and not `u16`"]);
    assert_eq!(cells.read(3..).unwrap(), [ICE]);

    let mut phases = device.zeroed::<Phase>("phases", 1).unwrap();
    assert_fails(phases.to_vec(), Invalid, &["element 0 is 0, which is no variant of `Phase`"]);
    phases.fill(Gas).unwrap();
    phases.reserve(1).unwrap();
    assert_eq!(phases.to_vec().unwrap(), [Gas]);
    phases.set_len(2).unwrap();
    assert_fails(phases.to_vec(), Invalid, &["element 1 is 0"]);
}

fn a_host_array_holds_only_variants(target: Target) {
    let device = target.device();
    let queue = device.default_queue();
    assert_fails(device.host_zeroed::<Phase>(2), Invalid, &["use `host_array`", "no variant of `Phase`"]);
    let mut host = device.host_array(&[Gas, Solid]).unwrap();
    let mut phases = device.zeroed::<Phase>("phases", 3).unwrap();
    queue.upload(&mut phases, 0, &host, ..).unwrap();
    let queued = queue.download(&mut host, 0, &phases, 1..);
    assert_fails(queued.and_then(|()| host.as_slice()), Invalid, &["is 0, which is no variant of `Phase`"]);
    queue.download(&mut host, 0, &phases, ..2).unwrap();
    assert_eq!(host.as_slice().unwrap(), [Gas, Solid]);
}

fn a_variable_holds_only_variants(target: Target) {
    let device = target.device();
    let text = "__device__ Phase phase;
        __global__ void k() { phase = Phase(int(phase) + 1); }";
    let source = Source::new("k.cu", text).uses::<Phase>();
    let kernel = device.kernel(&source, "k").block(1).build().unwrap();
    device.set_symbol(&source, "phase", &[Liquid]).unwrap();
    unsafe { kernel.launch(1, ()) }.unwrap();
    assert_eq!(device.read_symbol::<Phase>(&source, "phase").unwrap(), [Gas]);
    unsafe { kernel.launch(1, ()) }.unwrap();
    assert_fails(device.read_symbol::<Phase>(&source, "phase"), Invalid, &["`phase`", "is 7"]);
}

fn a_file_may_declare_the_enum_itself(target: Target) {
    let device = target.device();
    let texts = [
        "enum class Phase : int16_t { Solid = -2, Liquid = 5, Gas };
        __global__ void k(matog::Array<Cell> auto c, Phase p) {
            if (matog::index() == 0 && c[0].phase == Phase::Solid) c[0].phase = p;
        }",
        "namespace physics { enum Phase : short { Solid = -2, LIQUID = 5 }; }
        struct Cell { physics::Phase earlier[2]; physics::Phase phase; float heat; };
        __global__ void k(Cell* c, physics::Phase p) {
            if (matog::index() == 0 && c->phase == physics::Solid) c->phase = p;
        }",
        "typedef enum { SOLID = -2, LIQUID = 5, GAS } Phase;
        __global__ void k(matog::Array<Cell> auto c, short p) {
            if (matog::index() == 0 && c[0].phase == SOLID) c[0].phase = p;
        }",
        "enum class State : short { Solid = -2 };
        struct Cell { float heat; State phase; short earlier[2]; };
        __global__ void k(matog::Array<Cell> auto c, State p) {
            if (matog::index() == 0 && c[0].phase == State::Solid) c[0].phase = p;
        }",
    ];
    for text in texts {
        let mut cells = device.array("cells", &[ICE]).unwrap();
        unsafe { kernel(&device, text).launch(1, (&mut cells, Gas)) }.unwrap();
        assert_eq!(cells.to_vec().unwrap(), [STEAM], "{text}");
    }
}

fn a_variant_must_have_the_same_value_in_the_file(target: Target) {
    let device = target.device();
    let cells = device.array("cells", &[ICE]).unwrap();
    for name in ["Phase", "State"] {
        let text = format!(
            "enum class {name} : short {{ Solid = -2, Gas }};
            struct Cell {{ float heat; {name} phase, earlier[2]; }};
            __global__ void k(const Cell* c) {{}}"
        );
        let error = kernel(&device, &text).compile(1, &cells).unwrap_err();
        assert!([Compile, Invalid].contains(&error.kind()), "{error}");
        assert!(error.to_string().contains("Phase::Gas is 6 in Rust, and has another value"), "{error}");
    }
}

const OTHER_WIDTH: &str = "`Phase` has 16 bits in Rust, and another width in the kernel";

fn a_parameter_of_another_enum_is_explained(target: Target) {
    let device = target.device();
    let other_value = "Phase::Solid is -2 in Rust, and has another value";
    for (text, cause) in [
        ("enum class State : short { Solid }; __global__ void k(State p) {}", other_value),
        ("enum Phase { Solid = -2 }; __global__ void k(Phase p) {}", OTHER_WIDTH),
        ("__global__ void k(int p) {}", "pass an i32"),
    ] {
        assert_fails(kernel(&device, text).compile(1, Gas), Invalid, &[cause]);
    }
    let phases = device.array("phases", &[Gas]).unwrap();
    let text = "enum class State : short { Solid }; __global__ void k(const State* p) {}";
    assert_fails(kernel(&device, text).compile(1, &phases), Invalid, &[other_value]);
}

fn a_field_of_another_width_is_explained(target: Target) {
    let device = target.device();
    let cells = device.array("cells", &[ICE]).unwrap();
    let text = "enum State { Solid = -2 };
        struct Cell { float heat; State phase; short earlier[2]; };
        __global__ void k(matog::Array<Cell> auto c) {}";
    assert_fails(kernel(&device, text).compile(1, &cells), Invalid, &[OTHER_WIDTH]);
}

fn two_types_cannot_share_a_name(target: Target) {
    let device = target.device();
    let kernel = kernel(&device, "__global__ void k(auto a, auto b) {}");
    {
        #[derive(GpuArray)]
        #[repr(u8)]
        enum Phase {
            Only,
        }
        assert_fails(
            kernel.compile(1, (Phase::Only, Gas)),
            Invalid,
            &["two different enums are named `Phase`"],
        );
    }
    #[derive(GpuArray)]
    struct Phase(f32);
    assert_fails(kernel.compile(1, (Phase(0.0), Gas)), Invalid, &["a struct and an enum are both named"]);
}

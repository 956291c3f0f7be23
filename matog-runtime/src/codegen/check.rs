//! Compiles a kernel with no launch. Its own signature stands in for the arguments.

use std::sync::Arc;

use super::arguments::Receiver;
use super::diagnosis::explain_log;
use super::entry::{Argument, Generator};
use super::text::emit;
use super::unit::Unit;
use crate::error::ensure;
use crate::layout::Layout;
use crate::properties::Properties;
use crate::schema::{Scalar, Schema, Type};
use crate::source::signature::{Binding, Parameter};
use crate::source::{Language, Source};
use crate::variant::{Access, ArrayShape, Call, KernelSpec, Operand, Program, Window};
use crate::{Error, ErrorKind, Result};

/// What a kernel that compiles offers the tuner.
#[derive(Default)]
pub struct Checked {
    /// The arguments that are a `matog::Array` with a choice of layouts.
    pub tuned_arrays: Vec<String>,
    /// The plain pointers to structs or vectors, each with the type that it points to.
    pub held_arrays: Vec<(String, String)>,
    /// Its `matog::Shared` arrays.
    pub shared_arrays: Vec<String>,
    /// Why its block size must be stated, if it must.
    pub fixed_block_reason: Option<&'static str>,
    /// It uses its block's size or index, so only a profile can try other sizes.
    pub sees_block: bool,
    /// The headers that its source includes, and that were not found.
    pub missing_headers: Vec<String>,
}

/// Compiles each overload of a kernel with `compile`, for a device like this one.
pub fn check_kernel(
    source: &Source,
    name: &str,
    device: &Properties,
    compile: &dyn Fn(&Unit) -> Result<Vec<u8>>,
) -> Result<Checked> {
    ensure!(source.language() == Language::Cuda, "only CUDA C++ can be checked with no program");
    let spec = KernelSpec { blocks: vec![vec!["32".to_owned()]], ..KernelSpec::new(source, name) };
    let first = Program::new(spec.clone())?;
    check_overload(&first, device, compile)?;
    for overload in 1..first.analysis.signatures.len() {
        check_overload(
            &Program::new(KernelSpec { overload: Some(overload), ..spec.clone() })?,
            device,
            compile,
        )?;
    }
    Ok(Checked::of(&first))
}

/// The array that a `matog::Array` parameter would be given, if the file declares its element.
fn array_for(program: &Program, parameter: &Parameter) -> Result<ArrayShape> {
    let Parameter { text, place, .. } = parameter;
    let unknown = |what: &str| {
        Error::new(
            ErrorKind::Unsupported,
            format_args!("{what} of `{text}` in {place}, so it cannot be checked without its program"),
        )
    };
    if parameter.binding == Binding::Deduced {
        return Err(unknown("only a launch gives the type"));
    }
    let ty = program
        .analysis
        .records
        .rust_type(&parameter.ty)
        .ok_or_else(|| unknown("the file does not tell the fields"))?;
    Ok(ArrayShape::new(Arc::new(Schema::try_from(ty)?), &vec![1; parameter.rank], true))
}

fn check_overload(
    program: &Program,
    device: &Properties,
    compile: &dyn Fn(&Unit) -> Result<Vec<u8>>,
) -> Result<()> {
    let hidden =
        || Error::new(ErrorKind::Unsupported, "a macro or an `#if` on the target hides its parameters");
    let parameters = program.analysis.parameters().ok_or_else(hidden)?;
    let mut call = Call::on_arrays(&[32], []);
    for parameter in parameters {
        call.operands.push(if parameter.binding == Binding::Declared {
            Operand::Value(Arc::new(Schema::try_from(Type::Scalar(Scalar::U64))?), [0; 8][..].into())
        } else {
            call.arrays.push(array_for(program, parameter)?);
            Operand::Array(call.arrays.len() - 1, Window { range: None, access: Access::Write })
        });
    }
    let mappings = call.mappings(&vec![Layout::soa(); call.arrays.len()])?;
    let settings = program.base(&call, device)?;
    let shape = program.shape(&call, &settings, device)?;
    let build = program.build(&call, &Vec::from_iter(&mappings), &settings, &shape, device)?;

    let mut generator = Generator::new(program, &call, &build)?;
    for (position, (parameter, operand)) in parameters.iter().zip(&call.operands).enumerate() {
        let argument = match operand {
            Operand::Array(..) => {
                generator.argument(&position.to_string(), operand, Receiver::Deducing(Some(parameter)))?
            }
            _ => {
                let ty = format!("matog_type{position}");
                emit!(
                    generator.late_declarations,
                    "using {ty} = matog_parameter<void({})>;",
                    parameter.type_text
                );
                generator.parameters.push(format!("const void* matog_v{position}"));
                Argument { expression: format!("*({ty}*)matog_v{position}"), ty }
            }
        };
        generator.arguments.push(argument);
    }
    generator.add_static_shared()?;
    match compile(&generator.unit()?) {
        Err(error) if error.kind() == ErrorKind::Compile => {
            Err(explain_log(program, None, &error.to_string()))
        }
        outcome => outcome.map(drop),
    }
}

impl Checked {
    fn of(program: &Program) -> Self {
        let analysis = &program.analysis;
        let mut checked = Self {
            shared_arrays: analysis.shared_sites.iter().map(|site| site.name.clone()).collect(),
            fixed_block_reason: analysis.fixed_block_reason(),
            sees_block: analysis.usage.sees_block,
            missing_headers: analysis.omissions.headers.iter().map(|(name, _)| name.clone()).collect(),
            ..Self::default()
        };
        for parameter in analysis.parameters().unwrap_or_default() {
            let ty = analysis.records.resolve(&parameter.ty);
            let has_fields = ty.scalar().is_none() && ty.words != ["void"];
            if parameter.binding == Binding::Array && (has_fields || ty.is_address() || parameter.rank > 1) {
                checked.tuned_arrays.push(parameter.name.clone());
            } else if parameter.binding == Binding::Declared && ty.pointers == 1 && has_fields {
                checked.held_arrays.push((parameter.name.clone(), parameter.ty.words.join(" ")));
            }
        }
        checked
    }
}

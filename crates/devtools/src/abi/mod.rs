//! Random C signatures, called across to gcc's code in both directions.
//!
//! A seed gives two files. The caller passes known values and checks the result; the callee checks its
//! arguments and returns a known value. One side is ours and the other is gcc's, and then they swap.

mod types;

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use fastrand::Rng;

use self::types::{Leaf, Type, Types};
use crate::process::CommandRun;
use crate::{Trueline, Verdict};

const FUNCTIONS: usize = 30;

const PRELUDE: &str = r#"#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#define CHECK(c) if (!(c)) fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #c), exit(1)
"#;

/// Checks the signatures of `seed` at each of `levels`. A failure leaves `caller.c` and `callee.c` behind, and says where.
pub fn check(trueline: &Trueline, seed: u64, levels: &[&str]) -> Result<Verdict> {
    let scratch = tempfile::Builder::new().prefix(&format!("abi-{seed}-")).tempdir()?;
    let folder = scratch.path();
    let [caller, callee] = generate(seed);
    fs::write(folder.join("caller.c"), caller)?;
    fs::write(folder.join("callee.c"), callee)?;
    Command::new("gcc")
        .args(["-O1", "-w", "-Wno-psabi", "-c", "caller.c", "callee.c"])
        .current_dir(folder)
        .run()?;

    for level in levels {
        if let Err(error) = call_across(|| trueline.command("cc"), level, folder) {
            if call_across(|| Command::new("clang-22"), "-O0", folder).is_err() {
                return Ok(Verdict::Skipped("clang and gcc disagree"));
            }
            return Err(error).with_context(|| format!("the sources are in {}", scratch.keep().display()));
        }
    }
    Ok(Verdict::Agrees)
}

fn call_across(compiler: impl Fn() -> Command, level: &str, folder: &Path) -> Result<()> {
    for inputs in [["caller.c", "callee.o"], ["callee.c", "caller.o"]] {
        compiler().args([level, "-w", "-o", "program"]).args(inputs).current_dir(folder).run()?;
        let outcome = Command::new(folder.join("program")).cpu_limit(10).expect_output("ok\n");
        outcome.with_context(|| format!("with {} compiled at {level}", inputs[0]))?;
    }
    Ok(())
}

/// The sources of the caller and of the callee.
fn generate(seed: u64) -> [String; 2] {
    let mut rng = Rng::with_seed(seed);
    let mut types = Types::new();
    let functions: Vec<_> = (0..FUNCTIONS).map(|index| Function::new(index, &mut types, &mut rng)).collect();
    let each = |text: fn(&Function) -> String| functions.iter().map(text).collect::<String>();
    let header = format!("{PRELUDE}{}{}", types.definitions(), each(|function| function.prototype() + ";\n"));
    let calls = each(|function| format!("  call_{}();\n", function.name));
    [
        format!("{header}{}int main(void) {{\n{calls}  puts(\"ok\");\n}}\n", each(Function::caller)),
        format!("{header}{}", each(Function::callee)),
    ]
}

/// A parameter or result, with the value that it is to have.
struct Variable {
    name: String,
    type_name: String,
    leaves: Vec<Leaf>,
}

impl Variable {
    fn new(name: String, ty: &Type, rng: &mut Rng) -> Self {
        Self { leaves: ty.leaves(&name, rng), type_name: ty.name().to_owned(), name }
    }

    fn declaration(&self) -> String {
        format!("{} {}", self.type_name, self.name)
    }

    fn definition(&self) -> String {
        let stores: String =
            self.leaves.iter().map(|Leaf { place, value }| format!("  {place} = {value};\n")).collect();
        format!("  {};\n{stores}", self.declaration())
    }

    fn checks(&self) -> String {
        self.leaves.iter().map(|Leaf { place, value }| format!("  CHECK({place} == {value});\n")).collect()
    }
}

struct Function {
    name: String,
    result: Variable,
    arguments: Vec<Variable>,
    /// How many of the arguments are named, if the function is variadic.
    named: Option<usize>,
}

impl Function {
    fn new(index: usize, types: &mut Types, rng: &mut Rng) -> Self {
        let count = rng.usize(0..=16);
        let named = (count > 0 && rng.u32(..4) == 0).then(|| rng.usize(1..=count));
        let argument = |position: usize| {
            // `va_start` needs the last named parameter to be one that promotion leaves alone, too.
            let ty = types.random(named.is_some_and(|named| position + 1 >= named), rng);
            Variable::new(format!("a{position}"), &ty, rng)
        };
        let arguments = (0..count).map(argument).collect();
        let result = Variable::new("result".to_owned(), &types.random(false, rng), rng);
        Self { name: format!("f{index}"), result, arguments, named }
    }

    fn prototype(&self) -> String {
        let mut parameters: Vec<_> =
            self.arguments.iter().take(self.named.unwrap_or(usize::MAX)).map(Variable::declaration).collect();
        parameters.extend(self.named.map(|_| "...".to_owned()));
        let parameters = if parameters.is_empty() { "void".to_owned() } else { parameters.join(", ") };
        format!("{} {}({parameters})", self.result.type_name, self.name)
    }

    fn caller(&self) -> String {
        let Self { name, result, arguments, .. } = self;
        let definitions: String = arguments.iter().map(Variable::definition).collect();
        let names: Vec<_> = arguments.iter().map(|argument| &*argument.name).collect();
        let call = format!("  {} = {name}({});\n", result.declaration(), names.join(", "));
        format!("static void call_{name}(void) {{\n{definitions}{call}{}}}\n", result.checks())
    }

    fn callee(&self) -> String {
        let mut body = String::new();
        if let Some(named) = self.named {
            body += &format!("  va_list rest;\n  va_start(rest, {});\n", self.arguments[named - 1].name);
            for argument in &self.arguments[named..] {
                body += &format!("  {} = va_arg(rest, {});\n", argument.declaration(), argument.type_name);
            }
            body += "  va_end(rest);\n";
        }
        body.extend(self.arguments.iter().map(Variable::checks));
        format!("{} {{\n{body}{}  return result;\n}}\n", self.prototype(), self.result.definition())
    }
}

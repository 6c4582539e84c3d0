//! Generated inputs at two sizes, ten times apart, which show any step that is worse than linear.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::process::{CommandRun, Usage, best_of};
use crate::{Trueline, cached, clang_front_end};

/// A way in which an input can be large.
#[derive(Debug)]
pub struct Shape {
    /// What there is a lot of.
    pub name: &'static str,
    /// The count that makes the large input.
    pub large: usize,
    source: fn(usize) -> String,
}

/// Every shape. A statement of `instructions` or `branches` is about ten instructions.
pub const SHAPES: &[Shape] = &[
    Shape { name: "instructions", large: 20_000, source: straight_line },
    Shape { name: "branches", large: 20_000, source: branches },
    Shape { name: "switch", large: 50_000, source: switch },
    Shape { name: "nesting", large: 2_000, source: nested_blocks },
    Shape { name: "loops", large: 2_000, source: loops },
    Shape { name: "functions", large: 100_000, source: call_chain },
    Shape { name: "variables", large: 10_000, source: variables },
];

impl Shape {
    /// The bitcode of this shape at `size`, with debug info.
    pub fn bitcode(&self, cache: &Path, size: usize) -> Result<PathBuf> {
        let stem = cache.join(format!("{}-{size}", self.name));
        cached(stem.with_extension("bc"), |bitcode| {
            let source = stem.with_extension("c");
            fs::write(&source, (self.source)(size))?;
            clang_front_end("-O2")
                .arg("-fbracket-depth=100000")
                .arg(source)
                .arg("-o")
                .arg(bitcode)
                .run()
                .map(drop)
        })
    }

    /// What it costs to compile a tenth of the large input, and all of it.
    pub fn measure(&self, trueline: &Trueline, cache: &Path, level: &str, runs: usize) -> Result<[Usage; 2]> {
        let compile = |size| {
            let bitcode = self.bitcode(cache, size)?;
            best_of(runs, || {
                let mut cc = trueline.command("cc");
                Ok(cc.args([level, "-c", "-o", "/dev/null"]).arg(&bitcode).cpu_limit(120).run()?.usage)
            })
        };
        Ok([compile(self.large / 10)?, compile(self.large)?])
    }
}

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|index| line(index) + "\n").collect()
}

/// A function of `x` and `p`, which can call a function that the optimiser cannot see into.
fn function(body: &str) -> String {
    format!("unsigned opaque(unsigned);\nunsigned large(unsigned x, unsigned *p) {{\n{body}return x;\n}}\n")
}

fn straight_line(size: usize) -> String {
    function(&lines(size, |i| format!("p[{}] = x = x * {} + p[{}];", i % 97, 2 * i + 3, i % 89)))
}

fn branches(size: usize) -> String {
    function(&lines(size, |i| format!("if (x & {}) x += opaque(p[{}]);", 1 + i % 255, i % 89)))
}

fn switch(size: usize) -> String {
    let cases = lines(size, |i| format!("case {}: x = opaque(x ^ {i}); break;", i + i / 1000 * 5000));
    function(&format!("switch (*p) {{\n{cases}}}\n"))
}

fn nested_blocks(size: usize) -> String {
    let open = lines(size, |i| format!("if (opaque({i})) {{ unsigned v{i} = opaque(x);"));
    function(&(open + &lines(size, |i| format!("x += v{}; }}", size - 1 - i))))
}

fn loops(size: usize) -> String {
    function(&lines(size, |i| format!("for (unsigned i = 0; i < (x & 15); i++) x += p[i] + p[{i}];")))
}

fn call_chain(size: usize) -> String {
    let links = lines(size, |i| {
        format!("unsigned f{}(unsigned x) {{ return x & 1 ? f{i}(x >> 1) + {i} : x; }}", i + 1)
    });
    format!("unsigned f0(unsigned);\n{links}")
}

fn variables(size: usize) -> String {
    let definitions = lines(size, |i| format!("unsigned v{i} = opaque({i});"));
    function(&(definitions + &lines(size, |i| format!("x = x * 3 + v{i};"))))
}

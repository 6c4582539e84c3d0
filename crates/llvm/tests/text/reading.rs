//! What the reader makes of valid text.

use trueline_ir::{Module, Str};

use crate::{SAMPLES, read, reprint};

#[test]
fn the_way_a_file_is_saved_changes_nothing() {
    for sample in SAMPLES {
        let expected = reprint(sample);
        let code: Vec<&str> = sample.lines().filter(|line| !line.starts_with(';')).collect();
        for variant in [
            format!("\u{feff}{sample}"),
            sample.replace('\n', "\r\n"),
            sample.replace('\n', "\r"),
            sample.trim_end().to_owned(),
            sample.replace("\n  ", "\n\t"),
            code.join(" "),
            code.join(" /* ) \" } */ ; ] \" {\n"),
            code.join("\n").replace(", i", ",i").replace(", !", ",!"),
            code.join("\n").replace(", i", " ,\ni").replace(", scope", " ,\nscope"),
        ] {
            assert_eq!(reprint(variant), expected);
        }
    }
}

#[test]
fn the_number_of_threads_changes_nothing() {
    let function = |index| {
        format!(
            "define void @f{index}() {{\n  call void @llvm.made.up.{}(), !note !{{i32 {index}}}, !dbg !{}\n  ret void\n}}\n\
             !{} = !DILocation(line: {index}, scope: !0)\n",
            index % 7,
            index + 1,
            index + 1
        )
    };
    let text = (0..1500).map(function).collect::<String>() + "!0 = !{}";
    let [one, eight] = [1, 8].map(|threads| {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| reprint(&text))
    });
    assert_eq!(one, eight);
}

#[test]
fn an_empty_file_is_an_empty_module() {
    assert_eq!(reprint(""), "source_filename = \"test.ll\"\n");
}

#[test]
fn equal_call_sites_are_one_instance() {
    let module = read(
        "define void @f() {
           call void @f(), !dbg !DILocation(line: 1, scope: !0, inlinedAt: !1)
           call void @f(), !dbg !DILocation(line: 2, scope: !0, inlinedAt: !2)
           ret void, !dbg !DILocation(line: 3, scope: !0, inlinedAt: !3)
         }
         !0 = !{}
         !1 = !DILocation(line: 9, scope: !0)
         !2 = !DILocation(scope: !0, line: 9)
         !3 = distinct !DILocation(line: 9, scope: !0)",
    );
    let module = module.unwrap();
    let function = module.functions()[0];
    let sites: Vec<_> = function
        .all_insts()
        .map(|inst| function.location(function.origin(inst).loc().unwrap()).inlined_at)
        .collect();
    assert!(sites[0] == sites[1] && sites[1] != sites[2]);
}

#[test]
fn a_block_address_in_a_comment_takes_no_address() {
    let module = read("; blockaddress(@f, %b)\ndefine void @f() {\n br label %b\nb: ret void }").unwrap();
    assert_eq!(module.functions()[0].labels().count(), 0);
}

#[test]
fn repeated_names_are_made_unique() {
    let text = "define i8 @f(i8 %x) {\n  %y = add i8 %x, 1\n  %x.1 = add i8 %y, 2\n  %z = add i8 %y, %x.1\n  ret i8 %z\n}";
    let Module { cx, mut bodies } = read(text).unwrap();
    let function = bodies.all_mut().remove(0);
    let insts: Vec<_> = function.all_insts().collect();
    function.set_name(insts[0], cx.intern("x"));
    function.set_name(insts[2], Str::EMPTY);
    let printed = String::from_utf8(trueline_llvm::print_function(&cx, function)).unwrap();
    assert!(
        printed.contains("%x.1 = add i8 %x, 1\n  %x.1.2 = add i8 %x.1, 2\n  %1 = add i8 %x.1, %x.1.2\n"),
        "{printed}"
    );
}

//! Executables and shared libraries, from the library.

use luffer::linker::{Input, LinkError, LinkOptions, Product, link};
use luffer::{Compiler, Error, I32, Level, Linkage, Module, Signature, Triple};
use std::process::Command;

/// A module whose function `name` adds `number` to what its callee gives, if it has one.
fn adder(name: &str, callee: Option<&str>, number: i64) -> Module {
    let mut module = Module::new(format!("{name}.x"));
    let signature = || Signature::new([], [I32]);
    let body = module.define(name, signature(), |b| {
        let start = callee.map_or(b.int(I32, 0), |callee| b.call(b.declare(callee, signature()), []));
        b.ret([b.add(start, b.int(I32, number))]);
    });
    body.unwrap();
    module
}

fn status(path: &std::path::Path) -> Option<i32> {
    Command::new(path).env_clear().status().unwrap().code()
}

#[test]
fn an_executable_uses_its_modules_and_a_shared_library() -> Result<(), Error> {
    let (folder, mut compiler) = (tempfile::tempdir().unwrap(), Compiler::new(Level::O2)?);
    let [library, program] = ["libbase.so.1", "program"].map(|name| folder.path().join(name));
    compiler.link([&mut adder("base", None, 30)], library, &Product::SharedLibrary.into())?;
    let options = LinkOptions {
        libraries: vec!["libbase.so.1".into()],
        library_directories: vec![folder.path().into()],
        run_paths: vec!["$ORIGIN".into()],
        ..LinkOptions::default()
    };
    compiler.link(&mut [adder("main", Some("middle"), 2), adder("middle", Some("base"), 10)], &program, &options)?;
    assert_eq!(status(&program), Some(42));
    Ok(())
}

#[test]
fn a_name_with_a_version_defines_that_version() -> Result<(), Error> {
    let (folder, mut compiler) = (tempfile::tempdir().unwrap(), Compiler::new(Level::O2)?);
    let [library, program] = ["libboth.so", "program"].map(|name| folder.path().join(name));
    let mut versions = [adder("get@OLD", None, 10), adder("get@@NEW", None, 20), adder("inner", Some("get@NEW"), 10)];
    compiler.link(&mut versions, &library, &Product::SharedLibrary.into())?;
    let options = LinkOptions { libraries: vec![library.into()], ..LinkOptions::default() };
    for (callee, result) in [("get", 20), ("get@OLD", 10), ("get@NEW", 20), ("inner", 30)] {
        compiler.link([&mut adder("main", Some(callee), 0)], &program, &options)?;
        assert_eq!(status(&program), Some(result), "{callee}");
    }
    Ok(())
}

#[test]
fn the_first_of_several_one_definition_functions_is_kept() -> Result<(), Error> {
    let folder = tempfile::tempdir().unwrap();
    let mut modules = [adder("main", Some("once"), 1), adder("once", None, 10), adder("once", None, 20)];
    for module in &mut modules[1..] {
        module.symbol_mut(module.lookup("once").unwrap()).linkage = Linkage::OneDefinition;
    }
    Compiler::new(Level::O0)?.executable(&mut modules, folder.path().join("program"))?;
    assert_eq!(status(&folder.path().join("program")), Some(11));
    Ok(())
}

#[test]
fn an_undefined_symbol_names_its_user_and_leaves_the_old_file() -> Result<(), Error> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("program");
    std::fs::write(&path, "old").unwrap();
    for product in [Product::Executable, Product::SharedLibrary] {
        let outcome = Compiler::new(Level::O2)?.link([&mut adder("main", Some("gone"), 1)], &path, &product.into());
        let error = outcome.unwrap_err();
        assert!(matches!(error, Error::Link(LinkError::Undefined(_))));
        assert_eq!(error.to_string(), "undefined reference to `gone` from `main` in 'main.x'");
    }
    assert_eq!(std::fs::read(&path).unwrap(), b"old");
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    Ok(())
}

/// The machine that links has only the files that the program runs with.
#[test]
fn a_root_with_only_the_c_library_is_enough() -> Result<(), Error> {
    let (root, maps) = (tempfile::tempdir().unwrap(), std::fs::read_to_string("/proc/self/maps").unwrap());
    let c_library = maps.split_whitespace().find(|word| word.ends_with("/libc.so.6")).unwrap();
    let loader = maps.split_whitespace().find(|word| word.contains("/ld-linux")).unwrap();
    std::fs::create_dir(root.path().join("lib")).unwrap();
    for file in [c_library, loader].map(std::path::Path::new) {
        std::fs::copy(file, root.path().join("lib").join(file.file_name().unwrap())).unwrap();
    }
    let (path, options) =
        (root.path().join("program"), LinkOptions { sysroot: Some(root.path().into()), ..Default::default() });
    Compiler::new(Level::O2)?.link([&mut adder("main", None, 42)], &path, &options)?;
    assert_eq!(status(&path), Some(42));
    Ok(())
}

#[test]
fn no_damage_to_an_object_makes_the_linker_panic() -> Result<(), Error> {
    let object = Compiler::new(Level::O0)?.object(&mut adder("main", Some("rand"), 1))?;
    let options = LinkOptions { drops_unused_sections: true, ..LinkOptions::default() };
    let links = |at: usize, byte: u8| {
        let mut bytes = object.clone();
        bytes[at] = byte;
        link(&Triple::host(), &[Input::Object { name: "damaged".into(), bytes }], &options).is_ok()
    };
    let linked = (0..object.len()).filter(|&at| links(at, if at % 3 == 0 { object[at] ^ 2 } else { 0xff })).count();
    assert!((1..object.len()).contains(&linked), "{linked}");
    Ok(())
}

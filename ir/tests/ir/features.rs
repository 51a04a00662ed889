//! Sets of processor features, and the lists that change them.

use luffer_ir::{Feature, FeatureChoice, Features};

fn applied(list: &str, to: Features) -> Features {
    list.parse::<FeatureChoice>().unwrap().apply(to)
}

#[test]
fn a_feature_comes_with_its_bases_and_goes_with_what_builds_on_it() {
    let avx2 = applied("+avx2", Features::BASELINE);
    assert_eq!(format!("{avx2:?}"), "{sse3, ssse3, sse4.1, sse4.2, popcnt, crc32, xsave, avx, avx2}");
    assert_eq!(applied("-avx512f", Features::LEVEL_4), Features::LEVEL_3);
    let old = applied("-ssse3", Features::LEVEL_4);
    assert_eq!(format!("{old:?}"), "{sse3, popcnt, crc32, cx16, sahf, xsave, bmi, bmi2, lzcnt, movbe}");
    assert!(!applied("-popcnt,+avx", Features::BASELINE).has(Feature::Popcnt));
    assert!(applied("x86-64,+sse4.2", Features::BASELINE).has(Feature::Popcnt));
}

#[test]
fn a_level_replaces_everything_before_it() {
    assert_eq!(applied("+aes,x86-64-v2", Features::ALL), Features::LEVEL_2);
    assert_eq!(applied("x86-64-v3", Features::BASELINE), Features::LEVEL_3);
    let widths = [Features::LEVEL_2, Features::LEVEL_3, Features::LEVEL_4].map(Features::register_bits);
    assert_eq!(widths, [128, 256, 512]);
}

#[test]
fn a_choice_reads_back_as_it_prints() {
    let signed = |feature: &Feature| ["+", "-"].map(|sign| format!("{sign}{}", feature.name()));
    let entries: Vec<String> = Feature::ALL.iter().flat_map(signed).collect();
    for start in ["", "x86-64", "x86-64-v3", "znver4"] {
        for (first, second) in entries.iter().flat_map(|first| entries.iter().map(move |second| (first, second))) {
            let choice: FeatureChoice = format!("{start},{first},{second}").parse().unwrap();
            assert_eq!(choice.to_string().parse(), Ok(choice), "{start},{first},{second}");
        }
    }
}

#[test]
fn an_unknown_entry_is_named() {
    let error = |list: &str| list.parse::<FeatureChoice>().unwrap_err().to_string();
    assert!(error("+avx,-avx3").starts_with("there is no feature `avx3`; there are sse3, ssse3,"));
    assert!(error("avx2").ends_with("found `avx2`"));
}

#[test]
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
fn the_host_has_what_gcc_finds() {
    let output = std::process::Command::new("gcc").args(["-march=native", "-Q", "--help=target"]).output().unwrap();
    let (report, mut compared) = (String::from_utf8(output.stdout).unwrap(), 0);
    for line in report.lines() {
        if let [flag, state] = line.split_whitespace().collect::<Vec<_>>()[..]
            && let Some(feature) = flag.strip_prefix("-m").and_then(Feature::from_name)
        {
            assert_eq!(Features::host().has(feature), state == "[enabled]", "{flag}");
            compared += 1;
        }
    }
    assert!(compared > 30);
}

//! The scripts of `arbora completions`.

use std::process::Command;

use crate::harness::Scratch;

#[test]
fn bash_completes_commands_options_and_values() {
    let scratch = Scratch::new();
    scratch.write("arbora.bash", scratch.text("completions bash").0);
    let offers = |typed: &str| {
        let press_tab = r#"source arbora.bash; COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
            _arbora arbora "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo -n "${COMPREPLY[*]}""#;
        let mut bash = Command::new("bash");
        bash.args(["-c", press_tab, "bash"]).args(typed.split(' ')).current_dir(scratch.path(""));
        String::from_utf8(bash.output().unwrap().stdout).unwrap()
    };
    assert_eq!(offers("arbora pre"), "predict");
    assert_eq!(offers("arbora jobs ca"), "cancel");
    assert_eq!(offers("arbora demo --fi"), "--files-only");
    assert_eq!(offers("arbora train --head s"), "softmax svm");
    assert_eq!(offers("arbora completions z"), "zsh");
}

#[test]
fn every_shell_gets_an_undamaged_script() {
    let scratch = Scratch::new();
    for shell in ["bash", "elvish", "fish", "PowerShell", "zsh"] {
        let (script, _) = scratch.text(&format!("completions {shell}"));
        assert!(script.contains("files-only") && !script.contains('\u{fffd}'), "{shell}");
    }
    scratch.assert_fails("completions cmd", 2, &["powershell"]);
}

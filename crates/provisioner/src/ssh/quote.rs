//! Paths as words of a command for the host's shell.

pub(crate) fn unix_path(path: &str) -> String {
    // It must not be taken for an option.
    let start = if path.starts_with('-') { "./" } else { "" };
    format!("'{start}{}'", path.replace('\'', r"'\''"))
}

/// A bare name would be looked for on the search path.
pub(crate) fn unix_program(path: &str) -> String {
    if path.contains('/') { unix_path(path) } else { unix_path(&format!("./{path}")) }
}

pub(crate) fn windows_path(path: &str) -> String {
    // Backslashes before the closing quote would escape it.
    format!("\"{path}{}\"", &path[path.trim_end_matches('\\').len()..])
}

/// Quoted only if `cmd` needs it, since PowerShell prints a quoted path instead of running it.
pub(crate) fn windows_program(path: &str) -> String {
    let is_special = |c: char| c.is_whitespace() || "&()^;,=".contains(c);
    if path.contains(is_special) { windows_path(path) } else { path.into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shell_reads_a_scripts_path_as_one_word() {
        let folder = tempfile::tempdir().unwrap();
        for name in ["a b", "it's", "$(touch x); `y` *", "-x"] {
            std::fs::write(folder.path().join(name), "#!/bin/sh\necho ran").unwrap();
            let command = format!("chmod 0755 {0} && {0}", unix_program(name));
            let output = std::process::Command::new("sh").args(["-c", &command]).current_dir(&folder).output().unwrap();
            assert_eq!(output.stdout, b"ran\n", "{output:?}");
        }
        assert_eq!(windows_program("C:/temp/a.cmd"), "C:/temp/a.cmd");
        assert_eq!(windows_program("C:/R&D/a b.cmd"), "\"C:/R&D/a b.cmd\"");
    }
}

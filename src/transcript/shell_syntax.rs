//! Splits a shell command line into its commands.

/// The line with an empty `"$()"` for each unquoted `$(…)`, and what stood in those.
pub fn without_substitutions(line: &str) -> (String, Vec<&str>) {
    let (mut outer, mut inner, bytes) = (String::new(), Vec::new(), line.as_bytes());
    let (mut done, mut open, mut quote, mut at) = (0, 0_usize, None, 0);
    while let Some(&byte) = bytes.get(at) {
        match (quote, byte) {
            (None | Some(b'"'), b'\\') => at += 1,
            (Some(opening), _) if byte == opening => quote = None,
            (None, b'"' | b'\'') => quote = Some(byte),
            (None, b'$') if open == 0 && bytes.get(at + 1) == Some(&b'(') => {
                outer.push_str(&line[done..at]);
                (done, open, at) = (at, 1, at + 1);
            }
            (None, b'(') if open > 0 => open += 1,
            (None, b')') if open > 1 => open -= 1,
            (None, b')') if open == 1 => {
                outer.push_str("\"$()\"");
                inner.push(&line[done + 2..at]);
                (done, open) = (at + 1, 0);
            }
            _ => {}
        }
        at += 1;
    }
    (outer + &line[done..], inner)
}

/// Splits at unquoted operators. The flag says that the command reads from a pipe.
pub fn simple_commands(line: &str) -> Vec<(&str, bool)> {
    let bytes = line.as_bytes();
    let (mut commands, mut start, mut piped, mut quote, mut at) = (Vec::new(), 0, false, None, 0);
    while let Some(&byte) = bytes.get(at) {
        let redirects =
            byte == b'&' && (line[..at].ends_with(['>', '<']) || bytes.get(at + 1) == Some(&b'>'));
        match (quote, byte) {
            (None | Some(b'"'), b'\\') => at += 1,
            (Some(open), _) if byte == open => quote = None,
            (None, b'"' | b'\'') => quote = Some(byte),
            (None, b';' | b'\n' | b'&' | b'|' | b'(' | b')' | b'`') if !redirects => {
                let command = &line[start..at];
                if !command.trim().is_empty() {
                    commands.push((command, piped));
                    piped = byte == b'|' && bytes.get(at + 1) != Some(&b'|');
                }
                start = at + 1;
            }
            _ => {}
        }
        at += 1;
    }
    commands.push((&line[start..], piped));
    commands
}

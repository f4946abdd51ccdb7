//! Splits a shell command line into its commands.

pub struct SimpleCommand<'a> {
    pub text: &'a str,
    pub reads_pipe: bool,
}

/// The line up to the body of its here-document, which is not shell. `None` if it has none.
pub fn before_here_document(line: &str) -> Option<&str> {
    let operator = line.find("<<")?;
    let end = line[operator..].find('\n').map_or(line.len(), |length| operator + length);
    Some(&line[..end])
}

/// The line in `bash -lc LINE`.
pub fn inline_shell_line<Word: AsRef<str>>(words: &[Word]) -> Option<&str> {
    let [program, flag, line, ..] = words else { return None };
    let program = program.as_ref().rsplit('/').next()?;
    let takes_line = flag.as_ref().starts_with('-') && flag.as_ref().ends_with('c');
    (matches!(program, "bash" | "sh" | "zsh") && takes_line).then_some(line.as_ref())
}

/// Each byte that is neither quoted nor escaped, with its index.
fn unquoted_bytes(line: &str) -> impl Iterator<Item = (usize, u8)> {
    let mut bytes = line.bytes().enumerate();
    let mut quote = None;
    std::iter::from_fn(move || {
        loop {
            let (index, byte) = bytes.next()?;
            match (quote, byte) {
                (None | Some(b'"'), b'\\') => _ = bytes.next(),
                (Some(opening), _) if byte == opening => quote = None,
                (Some(_), _) => {}
                (None, b'"' | b'\'') => quote = Some(byte),
                (None, _) => return Some((index, byte)),
            }
        }
    })
}

/// The line with an empty `"$()"` for each unquoted `$(…)`, and what stood in those.
pub fn without_substitutions(line: &str) -> (String, Vec<&str>) {
    let mut outer = String::new();
    let mut substitutions = Vec::new();
    let mut copied_to = 0;
    let mut open_parentheses = 0_usize;
    let mut unquoted = unquoted_bytes(line);
    while let Some((index, byte)) = unquoted.next() {
        match byte {
            b'$' if open_parentheses == 0 && line[index..].starts_with("$(") => {
                outer.push_str(&line[copied_to..index]);
                copied_to = index;
                open_parentheses = 1;
                unquoted.next();
            }
            b'(' if open_parentheses > 0 => open_parentheses += 1,
            b')' if open_parentheses > 1 => open_parentheses -= 1,
            b')' if open_parentheses == 1 => {
                outer.push_str("\"$()\"");
                substitutions.push(&line[copied_to + "$(".len()..index]);
                copied_to = index + 1;
                open_parentheses = 0;
            }
            _ => {}
        }
    }
    outer.push_str(&line[copied_to..]);
    (outer, substitutions)
}

/// Splits at unquoted operators.
pub fn simple_commands(line: &str) -> Vec<SimpleCommand<'_>> {
    let mut commands = Vec::new();
    let mut start = 0;
    let mut reads_pipe = false;
    for (index, byte) in unquoted_bytes(line) {
        match byte {
            b'&' if is_in_redirection(line, index) => {}
            b';' | b'\n' | b'&' | b'|' | b'(' | b')' | b'`' => {
                let text = &line[start..index];
                if !text.trim().is_empty() {
                    commands.push(SimpleCommand { text, reads_pipe });
                    reads_pipe = byte == b'|' && !line[index..].starts_with("||");
                }
                start = index + 1;
            }
            _ => {}
        }
    }
    commands.push(SimpleCommand { text: &line[start..], reads_pipe });
    commands
}

/// Whether the `&` at that index is part of `>&`, `<&` or `&>`.
fn is_in_redirection(line: &str, ampersand: usize) -> bool {
    line[..ampersand].ends_with(['>', '<']) || line[ampersand + 1..].starts_with('>')
}

//! The flags and names that several of `bursar team`'s commands take.

#[derive(clap::Args)]
pub struct Settings {
    /// In which days, weeks and months begin, as in Europe/Berlin [at first: this machine's]
    #[arg(long, value_name = "ZONE", value_parser = parse_zone)]
    pub time_zone: Option<String>,
    /// Whose spending a member sees [at first: own]
    #[arg(long, value_name = "WHOSE")]
    pub members_see: Option<Whose>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Whose {
    Own,
    All,
}

#[derive(clap::Args)]
pub struct History {
    /// Also send the calls from before this home joined, and the imported ones
    #[arg(long)]
    pub history: bool,
    /// Only those from then on: 30d, 2026-12-01
    #[arg(long, value_name = "WHEN", requires = "history")]
    pub since: Option<String>,
}

pub fn parse_name(text: &str) -> Result<String, &'static str> {
    let name = text.trim();
    let is_printable = crate::text::printable(name) == name;
    let fits = !name.is_empty() && crate::agents::clipped_name(name) == name;
    if is_printable && fits {
        Ok(name.to_owned())
    } else {
        Err("give a name of 1 to 120 printable characters, as in ann or ci")
    }
}

fn parse_zone(text: &str) -> Result<String, &'static str> {
    let zone = jiff::tz::TimeZone::get(text.trim()).ok();
    let name = zone.as_ref().and_then(|zone| zone.iana_name());
    name.map(str::to_owned).ok_or("give a time zone's name, as in Europe/Berlin or UTC")
}

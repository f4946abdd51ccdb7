//! `bursar budget extend`

use anyhow::{Context, Result, bail, ensure};

use crate::budget::{Limit, Origin, Period, Scope, Standing};
use crate::cli::books::Books;
use crate::cli::output::line;
use crate::cli::selection::one_session;
use crate::ledger::Accounts;
use crate::time;

pub fn run(
    books: &Books,
    scope: &Scope,
    added: Limit,
    per: Option<Period>,
    session: Option<&str>,
) -> Result<()> {
    let per = per.or(session.map(|_| Period::Session));
    let accounts = accounts(books, scope, session)?;
    let zone = &books.config.zone;
    let all = books.ledger.standings(&books.budgets_in_files()?, &accounts, time::now(), zone)?;
    let mut meant: Vec<Standing> = all.iter().filter(|one| is_of(scope, one)).cloned().collect();
    meant.retain(|standing| standing.budget.limit.unit() == added.unit());
    meant.retain(|standing| per.is_none_or(|per| per == standing.budget.per));

    let tightest = meant.iter().min_by_key(|one| (one.budget.warn_only, one.unspent()));
    let tightest = tightest.with_context(|| none_found(scope, &all))?.budget.clone();
    // Another of the same period would stop the calls that the extension is for.
    meant
        .retain(|one| one.budget.per == tightest.per && one.budget.warn_only == tightest.warn_only);
    meant.dedup_by_key(|one| (one.budget.scope.clone(), one.budget.limit));
    ensure!(
        tightest.per != Period::Session || !accounts.session.is_empty(),
        "{scope} has had no session yet, so there is none to extend"
    );
    books.ledger.extend_budgets(&meant, added.size())?;

    for standing in meant {
        let extended = Standing { extended: standing.extended + added.size(), ..standing };
        let how_long = match (extended.window.end, tightest.per) {
            (Some(end), _) => format!(" until {}", time::to_minute(end, zone)),
            (None, Period::Session) => format!(" for session {}", extended.session),
            (None, _) => String::new(),
        };
        line(&format!(
            "Added {}{how_long} to the budget of {}. {} of {} is left.",
            added.show(added.size()),
            extended.budget,
            added.show(extended.unspent()),
            added.show(extended.size()),
        ));
    }
    Ok(())
}

/// With the session that was asked for, or else the latest.
fn accounts(books: &Books, scope: &Scope, session: Option<&str>) -> Result<Accounts> {
    let project = match scope {
        Scope::Project(name) => name,
        Scope::All | Scope::Unattributed => "",
        _ => bail!("an extension is for one project, as in: bursar budget extend shop 2"),
    };
    let found = one_session(books, session.unwrap_or_default(), Some(project))?;
    if let (Some(start), None) = (session, &found) {
        bail!(
            "no session of {scope} starts with {start:?}; `bursar report --by session` lists them"
        );
    }
    Ok(Accounts::new(project, &found.map(|session| session.name).unwrap_or_default()))
}

/// Whether it counts the spending of that scope. A brake has no window to extend.
fn is_of(scope: &Scope, Standing { budget, .. }: &Standing) -> bool {
    budget.origin != Origin::Brake && budget.counts_all() == (*scope == Scope::All)
}

fn none_found(scope: &Scope, all: &[Standing]) -> String {
    let hint = match all.iter().find_map(|standing| crate::budget::extend_command(standing, 0)) {
        Some(command) => format!("for another that applies, run `{command}`"),
        None => "`bursar budget list` shows them all".into(),
    };
    format!("there is no such budget for {scope}; {hint}")
}

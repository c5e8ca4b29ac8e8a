//! Which of a table's UNIQUE indexes decide whether a column's value is taken.

use crate::{Column, Error, Result};

/// A UNIQUE index, with an engine's own account `C` of how each part compares.
#[derive(Clone, Debug)]
pub(crate) struct UniqueIndex<C> {
    pub name: String,
    pub parts: Vec<Part<C>>,
    /// The `WHERE` of a partial index.
    pub condition: Option<String>,
}

/// A column or an expression of an index.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Part<C> {
    /// The columns that it reads, spelled as in the [`Column`] that it is compared with.
    pub columns: Vec<String>,
    pub comparison: C,
}

impl<C> UniqueIndex<C> {
    pub fn parts_reading<'a>(&'a self, column: &'a str) -> impl Iterator<Item = &'a Part<C>> {
        self.parts.iter().filter(move |part| part.columns.iter().any(|read| read == column))
    }

    fn columns(&self) -> impl Iterator<Item = &String> {
        self.parts.iter().flat_map(|part| &part.columns)
    }
}

/// The indexes of which any may refuse a value. Each reads the column, and only fixed ones beside it.
pub(crate) fn deciding<C: PartialEq>(
    indexes: Vec<UniqueIndex<C>>,
    target: &Column,
) -> Result<Vec<UniqueIndex<C>>> {
    let Column { table, column, fixed } = target;
    let is_known = |name: &String| name == column || fixed.iter().any(|(fixed, _)| fixed == name);
    let (deciding, open): (Vec<_>, Vec<_>) = indexes
        .into_iter()
        .filter(|index| index.parts_reading(column).next().is_some())
        .partition(|index| index.columns().all(is_known));

    for index in &open {
        // UNIQUE (name) refuses all that UNIQUE (id, name) would.
        let implies = |other: &UniqueIndex<C>| {
            other.condition.is_none() && other.parts.iter().all(|part| index.parts.contains(part))
        };
        if !deciding.iter().any(implies) {
            let flags: Vec<_> = index
                .columns()
                .filter(|name| !is_known(name))
                .map(|name| format!("--where {name}=VALUE"))
                .collect();
            return Err(Error::Setup(format!(
                "the UNIQUE index {} covers other columns beside {column}; fix them with {}",
                index.name,
                flags.join(" ")
            )));
        }
    }
    if deciding.is_empty() {
        return Err(Error::Setup(format!(
            "{table}.{column} has no UNIQUE index, so nothing says when a value is taken; create one with CREATE UNIQUE INDEX"
        )));
    }
    let is_used = |name: &String| {
        name != column && deciding.iter().flat_map(UniqueIndex::columns).any(|read| read == name)
    };
    if let Some((unused, _)) = fixed.iter().find(|(name, _)| !is_used(name)) {
        return Err(Error::Setup(format!(
            "no UNIQUE index covers {unused} beside {column}; leave it out of --where"
        )));
    }
    Ok(deciding)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Indexes are written as `a,b`, where a capital stands for another comparison of its column.
    fn choose(indexes: &[&str], fixed: &[&str]) -> String {
        let part =
            |name: &str| Part { columns: vec![name.to_lowercase()], comparison: name.to_owned() };
        let index = |name: &&str| UniqueIndex {
            name: name.to_string(),
            parts: name.split(',').map(part).collect(),
            condition: None,
        };
        let fixed = fixed.iter().map(|name| (name.to_string(), "7".into())).collect();
        match deciding(
            indexes.iter().map(index).collect(),
            &Column { table: "t".into(), column: "a".into(), fixed },
        ) {
            Ok(chosen) => chosen.iter().map(|index| format!("({})", index.name)).collect(),
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn every_index_that_could_refuse_a_value_is_asked_or_named() {
        assert_eq!(choose(&["a", "b", "A"], &[]), "(a)(A)");
        assert_eq!(choose(&["b,a"], &["b"]), "(b,a)");
        assert_eq!(choose(&["a", "b,a"], &[]), "(a)");
        assert!(
            choose(&["a", "b,A"], &[])
                .contains("b,A covers other columns beside a; fix them with --where b=VALUE")
        );
        assert!(choose(&["b"], &[]).contains("no UNIQUE index"));
        assert!(choose(&["a"], &["c"]).contains("leave it out of --where"));
    }
}

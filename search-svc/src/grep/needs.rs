//! The grams that any match of a pattern has.

use regex_syntax::hir::{Class, Hir, HirKind};

use crate::grams::{caseless, each_gram, may_hold};

pub enum Needs {
    Gram(u32),
    All(Vec<Needs>),
    Any(Vec<Needs>),
}

impl Needs {
    pub fn of(pattern: &Hir) -> Self {
        let (mut all, mut run) = (Vec::new(), String::new());
        gather(pattern, &mut run, &mut all);
        end_run(&mut run, &mut all);
        Self::All(all)
    }

    pub fn may_be_met_by(&self, filter: &[u8]) -> bool {
        match self {
            Self::Gram(gram) => may_hold(filter, *gram),
            Self::All(all) => all.iter().all(|needs| needs.may_be_met_by(filter)),
            Self::Any(any) => any.iter().any(|needs| needs.may_be_met_by(filter)),
        }
    }
}

fn end_run(run: &mut String, all: &mut Vec<Needs>) {
    each_gram(&std::mem::take(run), |gram| all.push(Needs::Gram(gram)));
}

/// `run` is the text that is known to stand just before `pattern`.
fn gather(pattern: &Hir, run: &mut String, all: &mut Vec<Needs>) {
    match pattern.kind() {
        HirKind::Empty | HirKind::Look(_) => {}
        HirKind::Literal(literal) if let Ok(text) = str::from_utf8(&literal.0) => run.push_str(text),
        HirKind::Class(class) if let Some(letter) = one_letter(class) => run.push(letter),
        HirKind::Capture(group) => gather(&group.sub, run, all),
        HirKind::Concat(parts) => parts.iter().for_each(|part| gather(part, run, all)),
        HirKind::Repetition(repeated) if repeated.min > 0 => {
            gather(&repeated.sub, run, all);
            end_run(run, all);
        }
        HirKind::Alternation(choices) => {
            end_run(run, all);
            all.push(Needs::Any(choices.iter().map(Needs::of).collect()));
        }
        _ => end_run(run, all),
    }
}

/// Ignoring case turns each letter into a class of its forms.
fn one_letter(class: &Class) -> Option<char> {
    let Class::Unicode(class) = class else { return None };
    let mut members = class.iter().flat_map(|range| range.start()..=range.end());
    members.next().filter(|&first| members.all(|other| caseless(other) == caseless(first)))
}

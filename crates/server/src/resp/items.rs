//! Adds and look-ups. A run of pipelined commands on one filter is one batch call.

use bloomgate_filter::Keys;
use bloomgate_store::{Error, Session, Spec, Stopped};

use super::replies::Replies;
use super::requests::Run;

/// Whether a command takes one item and answers for it, or takes several and answers with an array.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    One,
    Many,
}

impl Form {
    /// Gives each command of the run its share of the answers.
    #[inline]
    pub fn reply(
        self,
        run: Run,
        mut answers: &[bool],
        replies: &mut Replies,
        write: impl Fn(&mut Replies, &[bool]),
    ) {
        if self == Self::One {
            return write(replies, answers);
        }
        for entry in run.entries {
            let (own, rest) = answers.split_at(entry.item_count());
            replies.array(own.len());
            write(replies, own);
            answers = rest;
        }
    }
}

pub(super) fn check(session: &Session, run: Run, form: Form, replies: &mut Replies) {
    let items = run.items();
    let mut found = vec![false; items.key_count()];
    match session.contains(run.key(), &items, &mut found) {
        Ok(_) => form.reply(run, &found, replies, Replies::booleans),
        Err(error) if run.len() == 1 => replies.error(&error.into()),
        Err(_) => run.each().for_each(|one| check(session, one, form, replies)),
    }
}

pub(super) fn add(session: &mut Session, run: Run, form: Form, spec: &Spec, replies: &mut Replies) {
    let items = run.items();
    let mut new = vec![false; items.key_count()];
    let Err(mut stopped) = session.add(run.key(), &items, &mut new, Some(spec)) else {
        return form.reply(run, &new, replies, Replies::booleans);
    };
    new.truncate(stopped.done);

    let mut rest = run.each();
    if run.len() == 1 || !matches!(stopped.error, Error::Rejected(_)) {
        let mut answers = &new[..];
        for one in rest.by_ref() {
            let Some(own) = answers.split_off(..one.entries[0].item_count()) else { break };
            form.reply(one, own, replies, Replies::booleans);
        }
        stopped.done = answers.len();
        reply_cut_short(answers, stopped, form, replies);
    }
    // One by one, as every one of them may fail too.
    rest.for_each(|one| add(session, one, form, spec, replies));
}

/// The answers up to the item that failed, and then its error.
pub(super) fn reply_cut_short(new: &[bool], stopped: Stopped, form: Form, replies: &mut Replies) {
    if form == Form::Many && (stopped.done > 0 || matches!(stopped.error, Error::Full)) {
        replies.array(stopped.done + 1);
        replies.booleans(&new[..stopped.done]);
    }
    replies.error(&stopped.error.into());
}

//! `dlq list` and `dlq redrive`.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use jiff::Timestamp;
use rollcall_app::SqsQueue;
use rollcall_core::Event;
use rollcall_engine::queue::{Message, Queue};
use serde::Serialize;
use serde_json::json;

use super::Invocation;
use crate::args::Redrive;
use crate::exit::{Exit, Result, usage};
use crate::output::{self, confirm};

/// SQS shows only the first ten messages of a group until those are deleted, so a redrive goes in
/// rounds. A message that fails again comes back, so the rounds need a limit.
const MAX_ROUNDS: usize = 100;

/// A message in a dead-letter queue. Its body is never shown unless it is an event, since it could
/// be anything.
#[derive(Serialize)]
struct DeadLetter {
    id: String,
    sent: Option<Timestamp>,
    /// `None` if the message is unreadable.
    event: Option<Event>,
    reason: String,
    #[serde(skip)]
    queue: Arc<SqsQueue>,
    #[serde(skip)]
    message: Message,
}

impl DeadLetter {
    fn new(call: &Invocation, queue: &Arc<SqsQueue>, message: Message) -> Self {
        let event = call.read_event(&message.body);
        let reason = match (&event, &message.note) {
            (Err(problem), _) => format!("{}: {}", problem.reason, problem.cause()),
            (Ok(_), Some(note)) => note.clone(),
            (Ok(_), None) => "it failed too often; see the log".into(),
        };
        Self {
            id: message.id.clone(),
            sent: message.sent,
            event: event.ok(),
            reason,
            queue: queue.clone(),
            message,
        }
    }

    fn is_readable(&self) -> bool {
        self.event.is_some()
    }

    /// An unreadable message names no source, so `--source` leaves it out.
    fn is_in_scope(&self, call: &Invocation) -> bool {
        if !call.is_narrowed() {
            return true;
        }
        let is_in_scope = |event: &Event| call.scope.sources.contains(&event.source);
        self.event.as_ref().is_some_and(is_in_scope)
    }

    /// Whether `redrive` takes it out of the dead-letter queue, to send it again or to discard it.
    fn is_selected(&self, call: &Invocation, args: &Redrive) -> bool {
        self.is_in_scope(call) && (self.is_readable() || args.discard_unreadable)
    }

    fn row(&self) -> Vec<String> {
        let sent = self
            .sent
            .map_or_else(String::new, |sent| format!("{sent:.0}"));
        let (origin, kind) = match &self.event {
            Some(event) => (origin_or_source(event), output::word(&event.reason)),
            None => ("-".into(), "-".into()),
        };
        vec![self.id.clone(), sent, origin, kind, self.reason.clone()]
    }
}

fn origin_or_source(event: &Event) -> String {
    match event.origin() {
        Some(origin) => origin.to_string(),
        None => event.source.clone(),
    }
}

fn table(letters: &[&DeadLetter]) -> String {
    if letters.is_empty() {
        return String::new();
    }
    let rows = letters.iter().map(|letter| letter.row()).collect();
    output::table(["message", "sent", "origin", "event", "reason"], rows) + "\n"
}

/// The dead letters that this command has received. SQS hides them from others until they are given
/// back, which must happen even if the command fails.
#[derive(Default)]
struct Received {
    by_id: BTreeMap<String, DeadLetter>,
}

impl Received {
    /// Receives all that the dead-letter queues will show.
    async fn receive_more(&mut self, call: &Invocation) -> Result<()> {
        for queue in dead_letter_queues(call)? {
            loop {
                let count_before = self.by_id.len();
                for message in queue.peek().await? {
                    let letter = DeadLetter::new(call, &queue, message);
                    self.by_id.insert(letter.id.clone(), letter);
                }
                if self.by_id.len() == count_before {
                    break;
                }
            }
        }
        Ok(())
    }

    fn matching(&self, is_wanted: impl Fn(&DeadLetter) -> bool) -> Vec<&DeadLetter> {
        self.by_id
            .values()
            .filter(|letter| is_wanted(letter))
            .collect()
    }

    /// Takes out the letters that are about to be deleted, and so need not be given back.
    fn take(&mut self, is_wanted: impl Fn(&DeadLetter) -> bool) -> Vec<DeadLetter> {
        let taken = self.by_id.extract_if(.., |_, letter| is_wanted(letter));
        taken.map(|(_, letter)| letter).collect()
    }

    /// If this fails, the letters show again when their visibility timeout ends.
    async fn give_back(self) {
        let mut calls = Vec::new();
        for letter in self.by_id.values() {
            calls.push(letter.queue.postpone(&letter.message, Duration::ZERO));
        }
        join_all(calls).await;
    }
}

/// Each once, even if several queues share it.
fn dead_letter_queues(call: &Invocation) -> Result<Vec<Arc<SqsQueue>>> {
    if call.scope.target.is_some() {
        return Err(usage(
            "--target cannot narrow this command: a message is for every target",
        ));
    }
    let mut by_url = BTreeMap::new();
    for config in call.app.queue_configs() {
        if let Some(dead_letters) = config.dead_letters() {
            by_url.insert(dead_letters.url.to_string(), call.app.queue(&dead_letters));
        }
    }
    if by_url.is_empty() {
        return Err(usage("the config has no `queue.deadLetterUrl`"));
    }
    Ok(by_url.into_values().collect())
}

pub(super) async fn list(call: &Invocation) -> Result {
    let mut received = Received::default();
    let result = list_into(call, &mut received).await;
    received.give_back().await;
    result
}

async fn list_into(call: &Invocation, received: &mut Received) -> Result {
    received.receive_more(call).await?;
    let letters = received.matching(|letter| letter.is_in_scope(call));
    call.show(&json!({"messages": letters}), || {
        let count = output::count(letters.len(), "message");
        format!("{}{count}.\n", table(&letters))
    });
    Ok(Exit::Success)
}

pub(super) async fn redrive(call: &Invocation, args: &Redrive) -> Result {
    let mut received = Received::default();
    let result = redrive_in_rounds(call, args, &mut received).await;
    let exit = result.map(|done| show_redrive(call, args, &done, &received));
    received.give_back().await;
    exit
}

/// Returns the letters that were sent again or discarded. The others stay in `received`.
async fn redrive_in_rounds(
    call: &Invocation,
    args: &Redrive,
    received: &mut Received,
) -> Result<Vec<DeadLetter>> {
    let queues = call.queues()?;
    let is_selected = |letter: &DeadLetter| letter.is_selected(call, args);
    let mut may_discard = args.confirmation.yes;
    let mut done = Vec::new();
    for _ in 0..MAX_ROUNDS {
        received.receive_more(call).await?;
        let selected = received.matching(is_selected);
        if args.confirmation.dry_run || selected.is_empty() {
            break;
        }
        let unreadable = received.matching(|letter| is_selected(letter) && !letter.is_readable());
        if !unreadable.is_empty() && !may_discard {
            let question = "Delete these, and any further unreadable ones, for good?";
            confirm(&table(&unreadable), question)?;
            may_discard = true;
        }
        // A letter is deleted only once its event is in the queue, so a failure loses nothing.
        let events = selected.iter().filter_map(|letter| letter.event.clone());
        queues.send(events.collect()).await?;
        for letter in received.take(is_selected) {
            letter.queue.acknowledge(&[&letter.message]).await?;
            done.push(letter);
        }
    }
    Ok(done)
}

fn show_redrive(call: &Invocation, args: &Redrive, done: &[DeadLetter], rest: &Received) -> Exit {
    let dry_run = args.confirmation.dry_run;
    let is_selected = |letter: &DeadLetter| letter.is_selected(call, args);
    // In a dry run nothing is done, and the selected letters are among the rest.
    let letters: Vec<&DeadLetter> = done.iter().chain(rest.matching(is_selected)).collect();
    let redriven = letters.iter().filter(|letter| letter.is_readable()).count();
    let discarded = letters.len() - redriven;
    let left = rest
        .matching(|letter| letter.is_in_scope(call) && !is_selected(letter))
        .len();
    let summary = json!({
        "dryRun": dry_run,
        "redriven": redriven,
        "discarded": discarded,
        "unreadable": left,
        "messages": letters,
    });
    call.show(&summary, || {
        let counts = if dry_run {
            format!("{redriven} to redrive, {discarded} to discard")
        } else {
            format!("{redriven} redriven, {discarded} discarded")
        };
        format!("{}{counts}, {left} unreadable left.\n", table(&letters))
    });
    if dry_run && !letters.is_empty() {
        Exit::ChangesFound
    } else {
        Exit::Success
    }
}

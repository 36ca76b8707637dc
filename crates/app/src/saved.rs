//! The payloads that a function is invoked with, or that `replay` finds in a file.

use aws_lambda_events::sqs::SqsEvent;
use rollcall_core::{Event, Reason, Result};
use rollcall_engine::queue::Message;
use serde_json::Value;

pub enum Saved {
    Event(Event),
    Batch {
        /// The name of the queue that it came from.
        queue: String,
        messages: Vec<Message>,
    },
}

impl Saved {
    pub fn parse(payload: Value) -> Result<Self> {
        if payload.get("Records").is_none() {
            return Event::parse(payload.to_string().as_bytes()).map(Self::Event);
        }
        let batch = serde_json::from_value::<SqsEvent>(payload);
        let records = batch.map_err(|_| Reason::EventUnreadable.because("`Records` is no SQS batch"))?.records;
        let arn = records.first().and_then(|record| record.event_source_arn.as_deref());
        let queue = arn.and_then(|arn| arn.rsplit(':').next()).unwrap_or_default().into();
        let messages = records.into_iter().map(|record| {
            let attribute = |name: &str| record.attributes.get(name).map(String::as_str);
            Message::from_sqs(record.message_id, record.receipt_handle, record.body, attribute)
        });
        Ok(Self::Batch { queue, messages: messages.collect() })
    }
}

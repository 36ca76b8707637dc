//! `make bench`: release builds on the local stack. Prints one table.
#![allow(clippy::unwrap_used)]

mod function;

/// A figure's name, and what was measured.
type Row = (String, String);

#[tokio::main]
async fn main() {
    let only: Vec<String> = std::env::args().skip(1).collect();
    let run = async |name: &str, rows: std::pin::Pin<Box<dyn Future<Output = Vec<Row>>>>| {
        if only.is_empty() || only.iter().any(|it| it == name) {
            rows.await.iter().for_each(|(figure, value)| println!("| {figure} | {value} |"));
        }
    };
    println!("| Figure | Measured |\n|---|---|");
    run("memory", Box::pin(function::memory())).await;
}

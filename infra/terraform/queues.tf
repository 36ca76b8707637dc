locals {
  # No source can have this id.
  main_queue = "_main"
  queue_names = merge(
    { (local.main_queue) = var.name },
    { for id in var.private_sources : id => "${var.name}-source-${id}" },
  )
}

resource "aws_sqs_queue" "dead_letters" {
  name                      = "${var.name}-dlq.fifo"
  fifo_queue                = true
  message_retention_seconds = 14 * 86400
  sqs_managed_sse_enabled   = true
  tags                      = var.tags
}

resource "aws_sqs_queue" "events" {
  for_each = local.queue_names

  name                       = "${each.value}.fifo"
  fifo_queue                 = true
  deduplication_scope        = "messageGroup"
  fifo_throughput_limit      = "perMessageGroupId"
  visibility_timeout_seconds = 6 * local.timeouts.reconcile
  sqs_managed_sse_enabled    = true
  redrive_policy             = jsonencode({ deadLetterTargetArn = aws_sqs_queue.dead_letters.arn, maxReceiveCount = 8 })
  tags                       = var.tags
}

locals {
  # `try`, `can` and `lookup` give an unknown result if anything inside their argument is known only
  # at apply, such as a new secret's ARN. `merge` and `keys` do not, so a `count` can rest on them.
  given_sources = merge({ sources = {} }, var.config).sources

  # A null token is no token. Whether there is one is no secret, even if its name is marked as one.
  webhook_sources = [
    for id, source in local.given_sources : id
    if nonsensitive(sensitive(merge({ webhookToken = null }, source).webhookToken != null))
  ]

  queue_settings = {
    for id, queue in aws_sqs_queue.events : id => { url = queue.url, deadLetterUrl = aws_sqs_queue.dead_letters.url }
  }

  sources = {
    for id, source in local.given_sources :
    id => merge(source, { for own, settings in local.queue_settings : "queue" => settings if own == id })
  }

  store = { type = "secrets-manager", prefix = var.name, kmsKeyId = try(var.kms_key.arn, null), tags = var.tags }

  history = { type = "cloudwatch-logs", group = "/rollcall/${var.name}/history" }

  config = merge({ history = local.history }, var.config, {
    version = 1
    queue   = local.queue_settings[local.main_queue]
    store   = local.store
    sweep   = { interval = "${var.sweep_minutes}m" }
    sources = local.sources
  })
}

# It holds no secret itself, only their names. Lambda's environment has room for just 4 KB.
resource "aws_secretsmanager_secret" "config" {
  name                    = "${var.name}-config/rollcall"
  kms_key_id              = try(var.kms_key.arn, null)
  recovery_window_in_days = 0
  tags                    = var.tags

  # The AWS provider cannot take a key off a secret (hashicorp/terraform-provider-aws#21623).
  lifecycle {
    replace_triggered_by = [terraform_data.has_key]
  }

  # Its version and the policies name this secret, so they wait for the check too.
  depends_on = [data.aws_lambda_invocation.check]
}

resource "terraform_data" "has_key" {
  input      = var.kms_key != null
  depends_on = [data.aws_lambda_invocation.check]
}

resource "aws_secretsmanager_secret_version" "config" {
  secret_id     = aws_secretsmanager_secret.config.id
  secret_string = jsonencode(local.config)
}

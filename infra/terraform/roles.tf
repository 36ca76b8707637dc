data "aws_partition" "current" {}
data "aws_region" "current" {}
data "aws_caller_identity" "current" {}

locals {
  region      = data.aws_region.current.region
  secrets_arn = "arn:${data.aws_partition.current.partition}:secretsmanager:${local.region}:${data.aws_caller_identity.current.account_id}:secret"
  config_text = jsonencode(var.config)

  # The secrets that the config names. An ARN ends in six random characters.
  named_secrets = {
    for kind, text in {
      settings       = local.config_text
      webhook_tokens = jsonencode([for source in try(var.config.sources, {}) : try(source.webhookToken, null)])
    } :
    kind => distinct([
      for name in flatten(regexall("\"secret\":\"([^\"]+)\"", text)) :
      startswith(name, "arn:") ? name : "${local.secrets_arn}:${name}-??????"
    ])
  }

  resources = {
    records        = ["${local.secrets_arn}:${var.name}/*"]
    listing        = ["*"]
    config         = [aws_secretsmanager_secret.config.arn]
    settings       = tolist(setsubtract(local.named_secrets.settings, local.named_secrets.webhook_tokens))
    webhook_tokens = local.named_secrets.webhook_tokens
    queues         = [for queue in aws_sqs_queue.events : queue.arn]
    dead_letters   = [aws_sqs_queue.dead_letters.arn]
  }

  # What the programs call. A test compares this file with the calls that they really make.
  calls = {
    for role, grants in jsondecode(file("${path.module}/permissions.json")) :
    role => [for kind, actions in grants : { Action = actions, Resource = local.resources[kind] }]
  }

  consuming = [{ Action = ["sqs:DeleteMessage", "sqs:GetQueueAttributes", "sqs:ReceiveMessage"], Resource = local.resources.queues }]

  eks = [
    { Action = ["eks:DescribeCluster"], Resource = length(regexall("\"eks\":|\"service-account\"", local.config_text)) > 0 ? ["*"] : [] },
    {
      Action   = ["sts:AssumeRole"]
      Resource = distinct(concat(flatten(regexall("\"roleArn\":\"([^\"]+)\"", local.config_text)), try(var.config.eks.allowedRoles, [])))
    },
  ]

  key = {
    for use, actions in { read = ["kms:Decrypt"], write = ["kms:Decrypt", "kms:GenerateDataKey"] } :
    use => [{
      Action    = actions
      Resource  = var.kms_key == null ? [] : [var.kms_key.arn]
      Condition = { StringEquals = { "kms:ViaService" = "secretsmanager.${local.region}.amazonaws.com" } }
    }]
  }

  network = [{
    Action = [
      "ec2:AssignPrivateIpAddresses", "ec2:CreateNetworkInterface", "ec2:DeleteNetworkInterface",
      "ec2:DescribeNetworkInterfaces", "ec2:DescribeSubnets", "ec2:UnassignPrivateIpAddresses",
    ]
    Resource = var.vpc == null ? [] : ["*"]
  }]

  logging = {
    for name, group in aws_cloudwatch_log_group.function :
    name => [{ Action = ["logs:CreateLogStream", "logs:PutLogEvents"], Resource = ["${group.arn}:*"] }]
  }

  statements = {
    reconcile = flatten([local.calls.reconcile, local.consuming, local.eks, local.key.write, local.network, local.logging.reconcile])
    sweep     = flatten([local.calls.sweep, local.eks, local.key.read, local.network, local.logging.sweep])
    webhook   = flatten([local.calls.webhook, local.key.read, local.logging.webhook])
    forwarder = local.calls.forwarder
    worker    = flatten([local.calls.reconcile, local.consuming, local.eks, local.key.write])
  }

  policies = {
    for role, statements in local.statements : role => jsonencode({
      Version   = "2012-10-17"
      Statement = [for statement in statements : merge(statement, { Effect = "Allow" }) if length(statement.Resource) > 0]
    })
  }
}

resource "aws_iam_role" "function" {
  for_each = local.timeouts

  name = "${var.name}-${each.key}"
  tags = var.tags
  assume_role_policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "sts:AssumeRole", Principal = { Service = "lambda.amazonaws.com" } }]
  })
}

resource "aws_iam_role_policy" "function" {
  for_each = local.timeouts

  name   = "rollcall"
  role   = aws_iam_role.function[each.key].id
  policy = local.policies[each.key]
}

# For the roles of `rollcall forward` and `rollcall work`, whose trust depends on where they run.
resource "aws_iam_policy" "process" {
  for_each = toset(["forwarder", "worker"])

  name   = "${var.name}-${each.key}"
  policy = local.policies[each.key]
  tags   = var.tags
}

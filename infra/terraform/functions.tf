locals {
  timeouts = { reconcile = 120, sweep = min(900, 60 * var.sweep_minutes), webhook = 15 }
}

resource "aws_cloudwatch_log_group" "function" {
  for_each = local.timeouts

  name              = "/aws/lambda/${var.name}-${each.key}"
  retention_in_days = var.log_retention_days
  tags              = var.tags
}

resource "aws_lambda_function" "function" {
  for_each = local.timeouts

  function_name     = "${var.name}-${each.key}"
  role              = aws_iam_role.function[each.key].arn
  runtime           = "provided.al2023"
  handler           = "bootstrap"
  architectures     = [var.architecture]
  filename          = local.packages[each.key].filename
  s3_bucket         = local.packages[each.key].bucket
  s3_key            = local.packages[each.key].key
  s3_object_version = local.packages[each.key].version
  source_code_hash  = local.packages[each.key].hash
  memory_size       = var.memory_size
  timeout           = each.value
  tags              = var.tags

  environment {
    variables = merge(var.environment, {
      ROLLCALL_CONFIG = "secretsmanager:${aws_secretsmanager_secret.config.name}"
      # A new version replaces the warm instances, so that all use the same config at once.
      ROLLCALL_CONFIG_VERSION = aws_secretsmanager_secret_version.config.version_id
    })
  }

  dynamic "vpc_config" {
    for_each = var.vpc != null && each.key != "webhook" ? [var.vpc] : []

    content {
      subnet_ids         = vpc_config.value.subnet_ids
      security_group_ids = vpc_config.value.security_group_ids
    }
  }

  depends_on = [aws_iam_role_policy.function]
}

# The function sends work for a slow target back to its own queue, a bounded number of times. Lambda
# would take a long backlog of that for a loop, and stop it.
resource "aws_lambda_function_recursion_config" "reconcile" {
  function_name  = aws_lambda_function.function["reconcile"].function_name
  recursive_loop = "Allow"
}

resource "aws_lambda_event_source_mapping" "reconcile" {
  event_source_arn = aws_sqs_queue.events[local.main_queue].arn
  function_name    = aws_lambda_function.function["reconcile"].arn
  enabled          = var.reconcile_on_lambda
  batch_size       = 10
  # Without this, Lambda would delete the failed messages too.
  function_response_types = ["ReportBatchItemFailures"]

  scaling_config {
    maximum_concurrency = var.max_concurrency
  }
}

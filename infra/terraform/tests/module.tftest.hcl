mock_provider "aws" {
  mock_data "aws_partition" { defaults = { partition = "aws" } }
  mock_data "aws_region" { defaults = { region = "eu-west-1" } }
  mock_data "aws_caller_identity" { defaults = { account_id = "123456789012" } }
  mock_resource "aws_iam_role" { defaults = { arn = "arn:aws:iam::123456789012:role/mock" } }
  mock_resource "aws_sqs_queue" { defaults = { arn = "arn:aws:sqs:eu-west-1:123456789012:mock.fifo" } }
  mock_resource "aws_lambda_function" { defaults = { arn = "arn:aws:lambda:eu-west-1:123456789012:function:mock" } }
  mock_data "aws_lambda_invocation" { defaults = { result = "{\"error\":\"\"}" } }
  mock_resource "aws_cloudwatch_event_rule" { defaults = { arn = "arn:aws:events:eu-west-1:123456789012:rule/mock" } }
}

# The mock would give every log group the same ARN.
override_resource {
  target = aws_cloudwatch_log_group.history
  values = { arn = "arn:aws:logs:eu-west-1:123456789012:log-group:history" }
}

variables {
  config = {
    instance = "prod"
    sources = {
      mgmt = { type = "capi", kubeconfig = { secret = "settings/mgmt" } }
      tfc  = { type = "terraform-cloud", organization = "acme", token = { secret = "settings/tfc" }, webhookToken = [{ secret = "settings/hook" }] }
    }
    targets = { argocd = { type = "argocd", eks = { name = "hub", roleArn = "arn:aws:iam::123456789012:role/hub" } } }
  }
}

run "defaults" {
  assert {
    condition     = jsondecode(aws_secretsmanager_secret_version.config.secret_string).queue.deadLetterUrl == aws_sqs_queue.dead_letters.url
    error_message = "The module must fill in the queue URLs."
  }

  assert {
    condition     = aws_lambda_event_source_mapping.reconcile.function_response_types == toset(["ReportBatchItemFailures"])
    error_message = "Lambda would delete failed messages."
  }

  assert {
    condition     = aws_sqs_queue.events["_main"].visibility_timeout_seconds >= 6 * aws_lambda_function.function["reconcile"].timeout
    error_message = "A message could come again while it is handled."
  }

  assert {
    condition = toset(flatten([
      for statement in jsondecode(aws_iam_role_policy.function["webhook"].policy).Statement :
      statement.Resource if length(regexall("secretsmanager", jsonencode(statement.Action))) > 0
    ])) == toset([aws_secretsmanager_secret.config.arn, "arn:aws:secretsmanager:eu-west-1:123456789012:secret:settings/hook-??????"])
    error_message = "The webhook may read the config and its tokens, and nothing else."
  }

  assert {
    condition     = alltrue([for part in ["settings/mgmt-", "role/hub", "eks:DescribeCluster", "sts:TagSession"] : strcontains(aws_iam_role_policy.function["reconcile"].policy, part)])
    error_message = "The reconcile role must follow the config."
  }

  assert {
    condition     = length(regexall("kms:Encrypt\"|kms:Generate|ec2:|PutSecretValue|settings/hook", aws_iam_role_policy.function["sweep"].policy)) == 0
    error_message = "The sweep has more than it needs."
  }

  assert {
    condition     = length(aws_lambda_permission.webhook_url) + length(aws_lambda_permission.webhook_invoke) == 2 && keys(output.webhook_urls) == ["tfc"]
    error_message = "A public URL needs both grants."
  }

  assert {
    condition     = length(aws_cloudwatch_metric_alarm.alarm) == 11 && aws_cloudwatch_metric_alarm.alarm["no-good-sweep"].treat_missing_data == "breaching"
    error_message = "A sweep that does not run must raise its alarm."
  }
}

run "history" {
  assert {
    condition     = jsondecode(aws_secretsmanager_secret_version.config.secret_string).history == { type = "cloudwatch-logs", group = aws_cloudwatch_log_group.history.name }
    error_message = "The module must turn the journal on."
  }

  assert {
    condition     = aws_cloudwatch_log_group.history.retention_in_days == 90
    error_message = "The journal must not be kept for ever."
  }

  assert {
    condition = {
      for role, policy in local.policies : role => join(" ", flatten([
        for statement in jsondecode(policy).Statement : statement.Action if contains(statement.Resource, "${aws_cloudwatch_log_group.history.arn}:*")
      ]))
      } == {
      reconcile = "logs:CreateLogStream logs:PutLogEvents"
      worker    = "logs:CreateLogStream logs:PutLogEvents"
      operator  = "logs:FilterLogEvents"
      sweep     = ""
      webhook   = ""
      forwarder = ""
    }
    error_message = "Only those who reconcile may write the journal, and only operators read it."
  }
}

run "private" {
  variables {
    config              = { instance = "prod", sources = { mgmt = { type = "capi", inCluster = true } } }
    private_sources     = ["mgmt"]
    assumable_roles     = ["arn:aws:iam::123456789012:role/in-a-kubeconfig"]
    reconcile_on_lambda = false
    architecture        = "arm64"
    kms_key             = { arn = "arn:aws:kms:eu-west-1:123456789012:key/mock" }
    vpc                 = { subnet_ids = ["subnet-1"], security_group_ids = ["sg-1"] }
  }

  assert {
    condition     = jsondecode(aws_secretsmanager_secret_version.config.secret_string).sources.mgmt.queue.url == aws_sqs_queue.events["mgmt"].url
    error_message = "A private source must get its own queue."
  }

  assert {
    condition     = !aws_lambda_event_source_mapping.reconcile.enabled && length(aws_lambda_function_url.webhook) == 0
    error_message = "Lambda must be off, and no URL public without a webhook token."
  }

  assert {
    condition     = [for name in ["reconcile", "webhook"] : length(aws_lambda_function.function[name].vpc_config)] == [1, 0]
    error_message = "Only the functions that reach clusters belong in the VPC."
  }

  assert {
    condition     = strcontains(aws_iam_policy.process["worker"].policy, "kms:GenerateDataKey") && !strcontains(aws_iam_policy.process["forwarder"].policy, "secretsmanager")
    error_message = "A worker needs the key, and a forwarder no secret."
  }

  assert {
    condition     = alltrue([for part in ["eks:DescribeCluster", "role/in-a-kubeconfig"] : strcontains(aws_iam_policy.process["worker"].policy, part)])
    error_message = "An EKS login may be in a kubeconfig, where the config does not show it."
  }

  assert {
    condition = alltrue([
      for name, function in aws_lambda_function.function :
      aws_cloudwatch_metric_alarm.alarm["${name}-errors"].dimensions.FunctionName == function.function_name
    ])
    error_message = "Each function's errors must raise an alarm."
  }
}

run "notify" {
  variables {
    config = {
      instance = "prod"
      notify   = { bus = { type = "webhook", url = { secret = "settings/bus" }, token = { secret = "settings/key" } } }
    }
  }

  assert {
    condition = alltrue([
      for policy in [aws_iam_role_policy.function["reconcile"].policy, aws_iam_policy.process["worker"].policy] :
      strcontains(policy, "settings/bus-") && strcontains(policy, "settings/key-")
    ])
    error_message = "Whoever consumes the queue sends the notifications, and must read the channels' secrets."
  }

  assert {
    condition     = !strcontains(aws_iam_role_policy.function["webhook"].policy, "settings/")
    error_message = "The public function must not read a channel's secrets."
  }
}

run "a_null_webhook_token_opens_no_url" {
  variables {
    config = {
      instance = "prod"
      sources  = { tfc = { type = "terraform-cloud", organization = "acme", token = { secret = "settings/tfc" }, webhookToken = null } }
    }
  }

  assert {
    condition     = length(aws_lambda_function_url.webhook) + length(aws_lambda_permission.webhook_url) + length(output.webhook_urls) == 0
    error_message = "No URL may be public without a webhook token."
  }
}

run "a_queue_in_the_config_is_refused" {
  command = plan

  variables {
    config = { instance = "prod", queue = { url = "https://127.0.0.1/q.fifo" } }
  }

  expect_failures = [var.config]
}

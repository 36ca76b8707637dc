variable "name" {
  description = "The start of every resource's name, and of every record's."
  type        = string
  default     = "rollcall"

  validation {
    condition     = can(regex("^[a-z][a-z0-9-]{0,31}$", var.name))
    error_message = "Use up to 32 lower-case letters, digits and hyphens."
  }
}

variable "config" {
  description = "rollcall's config, with at least `instance`. The module adds `version`, `queue`, `store`, `sweep` and `history`."
  type        = any

  validation {
    condition     = setintersection(keys(var.config), ["instance", "queue", "store", "sweep"]) == toset(["instance"])
    error_message = "Give `instance`, and leave `queue`, `store` and `sweep` to the module."
  }

  validation {
    condition     = can([for source in merge({ sources = {} }, var.config).sources : keys(source)])
    error_message = "`sources` must be a map of objects, with no null."
  }
}

variable "package_dir" {
  description = "A local folder with the functions' zips: `lambda` from a release's archive, or target/lambda after `make package`. Give this or `package_s3`."
  type        = string
  default     = null

  validation {
    condition     = var.package_dir != null || var.package_s3 != null
    error_message = "Say where the functions' zips are: in a local folder with `package_dir`, or in a bucket with `package_s3`."
  }

  validation {
    condition     = var.package_dir == null || var.package_s3 == null
    error_message = "Give only one of `package_dir` and `package_s3`."
  }
}

variable "package_s3" {
  description = "A bucket in the functions' region, and the prefix to which that folder was copied, such as rollcall/0.1.0. Give this or `package_dir`."
  type        = object({ bucket = string, prefix = optional(string, "") })
  default     = null

  validation {
    condition     = var.package_s3 == null ? true : can(regex("^[^/]+$", var.package_s3.bucket))
    error_message = "`bucket` is the bucket's name alone, with no s3:// and no path."
  }
}

variable "architecture" {
  description = "What the packages were built for."
  type        = string
  default     = "x86_64"

  validation {
    condition     = contains(["x86_64", "arm64"], var.architecture)
    error_message = "Use x86_64 or arm64."
  }
}

variable "reconcile_on_lambda" {
  description = "Set to false if `rollcall work` serves the main queue."
  type        = bool
  default     = true
}

variable "private_sources" {
  description = "The sources that get a queue of their own, which only `rollcall work --source` serves."
  type        = set(string)
  default     = []

  validation {
    condition     = length(setsubtract(var.private_sources, keys(merge({ sources = {} }, var.config).sources))) == 0
    error_message = "Each must be a source in `config`."
  }
}

variable "max_concurrency" {
  description = "The most reconcile invocations at once. Secrets Manager takes 50 writes a second."
  type        = number
  default     = 5

  validation {
    condition     = var.max_concurrency >= 2 && var.max_concurrency <= 1000
    error_message = "Lambda allows 2 to 1000."
  }
}

variable "sweep_minutes" {
  description = "The time between two sweeps."
  type        = number
  default     = 10

  validation {
    condition     = contains(range(2, 61), var.sweep_minutes)
    error_message = "Use a whole number from 2 to 60."
  }
}

variable "memory_size" {
  description = "Of each function, in MB. Lambda gives CPU in proportion."
  type        = number
  default     = 256
}

variable "environment" {
  description = "Further variables for the functions, such as ROLLCALL_LOG."
  type        = map(string)
  default     = {}
}

variable "vpc" {
  description = "Where the reconcile and sweep functions run, if sources or targets are private. The subnets need NAT, or endpoints for the AWS services."
  type        = object({ subnet_ids = list(string), security_group_ids = list(string) })
  default     = null
}

variable "kms_key" {
  description = "A key for the records and the config. Default: the account's own. After a change, run `rollcall rekey`."
  type        = object({ arn = string })
  default     = null
}

variable "assumable_roles" {
  description = "The roles that the kubeconfigs of sources and targets ask for. Those that `config` names need not be listed."
  type        = list(string)
  default     = []
}

variable "log_retention_days" {
  description = "How long logs are kept."
  type        = number
  default     = 30
}

variable "history_retention_days" {
  description = "How long the journal of changes is kept. CloudWatch Logs takes only certain values, such as 30, 90 and 365."
  type        = number
  default     = 90
}

variable "alarm_actions" {
  description = "Who is told of alarms, such as an SNS topic's ARN."
  type        = list(string)
  default     = []
}

variable "expiry_alarm_days" {
  description = "How long before a credential expires its alarm goes off."
  type        = number
  default     = 3
}

variable "tags" {
  description = "For every resource and every record."
  type        = map(string)
  default     = {}
}

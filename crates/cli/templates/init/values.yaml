# Values for rollcall's chart. Its permissions follow from what has `inCluster: true`.

# Keeps every change for `rollcall history`.
history: true

config:
{%- for line in config.lines() %}
{% if !line.is_empty() %}  {{ line }}{% endif %}
{%- endfor %}

# Read at the first start only. Later, use `rpk cluster config set`.
superusers: [admin]
kafka_enable_authorization: true
admin_api_require_auth: true
auto_create_topics_enabled: false
enable_metrics_reporter: false

# A dead service's calls move to another when its session ends.
group_min_session_timeout_ms: 1000
group_initial_rebalance_delay: 0

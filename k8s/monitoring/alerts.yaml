# A Prometheus rule file.
groups:
  - name: mdhive
    rules:
      - alert: MdhiveCallsFail
        expr: 'sum(rate(mcp_server_operation_duration_seconds_count{error_type=~"Internal|External|VaultLocked"}[5m])) / sum(rate(mcp_server_operation_duration_seconds_count[5m])) > 0.01'
        for: 5m
        labels: {severity: page}
        annotations: {summary: "More than 1% of tool calls fail through no fault of the caller"}
      - alert: MdhiveCallsSlow
        expr: 'histogram_quantile(0.99, sum by (le) (rate(mcp_server_operation_duration_seconds_bucket{gen_ai_tool_name!="kb_reindex"}[5m]))) > 1'
        for: 10m
        labels: {severity: ticket}
        annotations: {summary: "One tool call in a hundred takes more than a second"}
      - alert: MdhiveIndexLags
        expr: 'histogram_quantile(0.9, sum by (le, index) (rate(mdhive_index_lag_seconds_bucket[15m]))) > 2.5'
        for: 15m
        labels: {severity: ticket}
        annotations: {summary: "Queries often wait for an index; add replicas or --cache-memory"}
      - alert: MdhiveServiceSheds
        expr: 'sum(rate(mdhive_limit_refusals_total{limit="service"}[5m])) > 0'
        for: 5m
        labels: {severity: page}
        annotations: {summary: "A service refuses calls beyond --max-calls; add replicas"}
      - alert: MdhiveRedisDown
        expr: 'sum(rate(mdhive_redis_failures_total[5m])) > 0'
        for: 10m
        labels: {severity: ticket}
        annotations: {summary: "Redis does not answer, so each gateway limits by itself"}

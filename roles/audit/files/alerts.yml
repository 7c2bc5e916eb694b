---
# Sample Prometheus rules for audit.prom. They assume an audit at least once an hour.
groups:
  - name: coresplit
    rules:
      - alert: CoresplitAuditFailed
        expr: coresplit_audit_status{status="failed"} == 1
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.host }} failed the audit of its CPU split."
      - alert: CoresplitHostNotAudited
        expr: coresplit_audit_status{status=~"unreachable|refused|unchecked"} == 1
        for: 2h
        labels:
          severity: warning
        annotations:
          summary: "Nothing is known about {{ $labels.host }}: it is {{ $labels.status }}."
      - alert: CoresplitAuditStale
        expr: time() - coresplit_audit_timestamp_seconds > 3 * 3600
        labels:
          severity: warning
        annotations:
          summary: "The last audit of {{ $labels.host }} is over three hours old."
      - alert: CoresplitAuditMissing
        expr: absent(coresplit_audit_timestamp_seconds)
        for: 2h
        labels:
          severity: warning
        annotations:
          summary: No audit.prom is being scraped.

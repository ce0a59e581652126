# With several products, each series has the label `product`, and each product has its own alerts.
groups:
  - name: loanscore
    rules:
      - alert: LoanscoreDown
        expr: up{job="loanscore"} == 0 or loanscore_ready == 0
        for: 1m
        labels: { severity: page }
        annotations:
          summary: No decision can be given. /health/ready says why.

      - alert: LoanscoreFailing
        expr: >-
          sum by (product) (rate(loanscore_requests_total{status=~"5..|429", route!="other"}[5m]))
          / sum by (product) (rate(loanscore_requests_total{route!="other"}[5m])) > 0.01
        for: 2m
        labels: { severity: page }
        annotations:
          summary: More than 1% of requests fail or are turned away.

      # /v2 refuses an invalid application with 400, and the other routes with 422.
      - alert: LoanscoreRefusingApplications
        expr: >-
          sum by (product) (rate(loanscore_requests_total{status=~"400|422", route!="other"}[15m]))
          / sum by (product) (rate(loanscore_requests_total{route!="other"}[15m])) > 0.05
        for: 10m
        labels: { severity: ticket }
        annotations:
          summary: More than 5% of requests are invalid. A caller may lack an input.

      - alert: LoanscoreSlow
        expr: >-
          histogram_quantile(0.99,
          sum by (product, le) (rate(loanscore_request_seconds_bucket{route="/predict"}[5m]))) > 0.1
        for: 10m
        labels: { severity: ticket }
        annotations:
          summary: One /predict in a hundred takes over 100 ms.

      - alert: LoanscoreReferringMany
        expr: max by (product) (loanscore_decision_share{decision="refer"}) > 0.15
        for: 15m
        labels: { severity: ticket }
        annotations:
          summary: More than 15% of applications are referred to an underwriter.

      - alert: LoanscoreEarlyArrears
        expr: max by (product, age) (loanscore_early_arrears_alarm) == 1
        for: 15m
        labels: { severity: ticket }
        annotations:
          summary: "New loans are behind at {{ $labels.age }} months more often than earlier ones were."

      - alert: LoanscoreAlarm
        expr: max by (product, kind, subject, version) (loanscore_alarm{kind!="early_arrears"}) == 1
        for: 5m
        labels: { severity: ticket }
        annotations:
          summary: "{{ $labels.kind }}: {{ $labels.subject }}, in {{ $labels.version }}. /monitoring has the evidence."

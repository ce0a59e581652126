rule_files: [../../deploy/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - { series: loanscore_ready, values: 1x10 0x10 }
      - { series: 'loanscore_requests_total{route="/predict", status="200"}', values: 0+100x20 }
      - { series: 'loanscore_requests_total{route="/predict", status="503"}', values: 0x10 5+5x10 }
    alert_rule_test:
      - { eval_time: 9m, alertname: LoanscoreDown }
      - { eval_time: 9m, alertname: LoanscoreFailing }
      - eval_time: 18m
        alertname: LoanscoreDown
        exp_alerts:
          - exp_labels: { severity: page }
            exp_annotations: { summary: No decision can be given. /health/ready says why. }
      - eval_time: 18m
        alertname: LoanscoreFailing
        exp_alerts:
          - exp_labels: { severity: page }
            exp_annotations: { summary: More than 1% of requests fail or are turned away. }

  # /v2 refuses an invalid application with 400, and the other routes with 422.
  - interval: 1m
    input_series:
      - { series: 'loanscore_requests_total{route="/v2", status="200"}', values: 0+100x30 }
      - { series: 'loanscore_requests_total{route="/v2", status="400"}', values: 0+10x30 }
    alert_rule_test:
      - &refusing
        eval_time: 28m
        alertname: LoanscoreRefusingApplications
        exp_alerts:
          - exp_labels: { severity: ticket }
            exp_annotations: { summary: More than 5% of requests are invalid. A caller may lack an input. }

  - interval: 1m
    input_series:
      - { series: 'loanscore_requests_total{route="/predict", status="200"}', values: 0+100x30 }
      - { series: 'loanscore_requests_total{route="/predict", status="422"}', values: 0+10x30 }
    alert_rule_test: [*refusing]

  # Mistakes on routes that take no application are not counted.
  - interval: 1m
    input_series:
      - { series: 'loanscore_requests_total{route="/predict", status="200"}', values: 0+100x30 }
      - { series: 'loanscore_requests_total{route="other", status="422"}', values: 0+10x30 }
    alert_rule_test:
      - { eval_time: 28m, alertname: LoanscoreRefusingApplications }

  # A small product's faults are not drowned by a large product's health.
  - interval: 1m
    input_series:
      - { series: 'loanscore_requests_total{product="default", route="/predict", status="200"}', values: 0+9000x30 }
      - { series: 'loanscore_requests_total{product="cards", route="/predict", status="503"}', values: 0+10x30 }
      - { series: 'loanscore_early_arrears_alarm{product="default", age="3"}', values: 0x30 }
      - { series: 'loanscore_early_arrears_alarm{product="cards", age="3"}', values: 1x30 }
      - { series: 'loanscore_alarm{product="cards", kind="early_arrears"}', values: 1x30 }
    alert_rule_test:
      - eval_time: 28m
        alertname: LoanscoreFailing
        exp_alerts:
          - exp_labels: { severity: page, product: cards }
            exp_annotations: { summary: More than 1% of requests fail or are turned away. }
      - eval_time: 28m
        alertname: LoanscoreEarlyArrears
        exp_alerts:
          - exp_labels: { severity: ticket, product: cards, age: "3" }
            exp_annotations: { summary: New loans are behind at 3 months more often than earlier ones were. }
      - { eval_time: 28m, alertname: LoanscoreAlarm }

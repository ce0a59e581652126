global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: loanscore
    authorization:
      credentials_file: /secrets/read-key
    static_configs:
      - targets: ["loanscore:8000"]

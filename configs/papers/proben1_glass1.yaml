extends: proben1_cancer1.yaml
data: {source: proben1_glass1.csv}
model: {hidden: [16, 8]}

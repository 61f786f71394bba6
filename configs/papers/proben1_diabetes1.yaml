extends: proben1_cancer1.yaml
data: {source: proben1_diabetes1.csv}
model: {hidden: [32]}

# A Weights & Biases sweep of the quickstart. See docs/wandb.md.
# Each parameter is an option of `pcgen fit`. Options that every run shares go before ${args}.
program: pcgen
command: ["${env}", "${program}", fit, --config, experiments/quickstart.yaml, "${args}"]
method: bayes
run_cap: 20
metric: {name: val/best_chamfer_l2, goal: minimize}
parameters:
  optimizer.lr: {distribution: log_uniform_values, min: 0.0003, max: 0.02}
  model.primitives: {values: [2, 4, 8]}
  data.batch_size: {values: [8, 16, 32]}

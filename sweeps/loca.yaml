# The LoCA test: task A from anywhere, and then task B from inside the zone alone.
seeds: 0-4
settings:
  logdir: runs/loca
  eval_every_steps: 1000
  inline: 1
  gamma: 0.97 # as in the paper
  phases:
    - {steps: 10_000, env_kwargs: {task: A}}
    - {steps: 10_000, env_kwargs: {task: B, starts: local}}
games:
  LoCAGrid-v0: {split: test}
  LoCAPoint-v0: {split: test}
arms:
  Dyna: {}
  Dyna without forgetting: {local_forgetting: 0}
  DQN: {method: DQN}

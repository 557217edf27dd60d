# Dyna against Dyna* against DQN on RandDistShift, at equal real steps and equal updates.
seeds: 0-4
settings:
  logdir: runs/paper
  eval_every_steps: 2500
  eval_episodes: 100
arms:
  Dyna:
  Dyna*:
    learn_dyna_model: 0
  DQN:
    method: DQN

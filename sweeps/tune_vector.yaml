# The search behind the vector presets. Use it with `tune`.
seeds: 0-4
settings: {logdir: runs/tuning, inline: 1, steps_stop: 25_000}
games:
  Acrobot-v1: {return: {random: -500, best: -77}}
  MountainCar-v0: {return: {random: -200, best: -101}}
arms:
  Dyna:
  DQN: {method: DQN}
tune:
  trials: 6
  seeds: 1000
  settings: {eval_every_steps: 5000, eval_episodes: 20, final_episodes: 1}
  search:
    lr: {log: [4e-4, 3e-3]}
    n_step: [3, 5]
    action_gap: [0.25, 0.5, 0.75]
    lr_final_share: [0.05, 0.3]

# The search behind the grid presets. Use it with `tune`.
seeds: 0-4
settings: {logdir: runs/tuning, inline: 1}
games:
  ButtonGrid-v0: {return: {random: 1.4, best: 23.1}, steps_stop: 20_000}
  MinAtar/Asterix-v1: {return: {random: 0.5, best: 17}, steps_stop: 30_000}
  MiniGrid-LavaCrossingS9N1-v0: {steps_stop: 10_000}
arms:
  Dyna:
  DQN: {method: DQN}
tune:
  trials: 8
  seeds: 1000
  settings: {eval_every_steps: 5000, eval_episodes: 40, final_episodes: 1}
  search:
    lr: {log: [4e-4, 3e-3]}
    n_step: [1, 3, 5]
    action_gap: [0.25, 0.5, 0.75]
    epsilon_share: [0.2, 0.5]
    novelty: [0.5, 0.95]

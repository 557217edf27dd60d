# Two Procgen games, on easy mode with 200 training levels, scored on levels never trained on.
seeds: 0-2
settings:
  logdir: runs/procgen
  inline: 1
  read_as: pixels
  num_levels: 200
  eval_every_steps: 100_000
  eval_episodes: 16
  final_episodes: 200
  save_replay: 0
games:
  procgen-starpilot-v0: {steps_stop: 300_000, split: test}
  procgen-bigfish-v0: {steps_stop: 400_000, final_episodes: 400, split: test}
arms:
  Dyna:
  DQN: {method: DQN}

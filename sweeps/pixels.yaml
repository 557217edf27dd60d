# Two short runs on pixels. Neither is a full-scale experiment.
seeds: 0
settings:
  logdir: runs/pixels
arms:
  starpilot:
    game: procgen-starpilot-v0
    num_levels: 3
  pong:
    game: ALE/Pong-v5
    steps_stop: 10_000
    final_episodes: 3

# Games that are read as objects or tiles. The last three Atari games were drawn by lot from the
# other 22 of Atari-100k, before any reading was written. Nothing may be tuned on them.
seeds: 0-2
settings:
  logdir: runs/images
  inline: 1
  steps_stop: 100_000
  eval_every_steps: 100_000
  eval_episodes: 1
  save_replay: 0
games:
  ALE/Pong-v5: {atari_protocol: 100k, final_episodes: 16}
  ALE/Breakout-v5: {atari_protocol: 100k, final_episodes: 16}
  ALE/Boxing-v5: {atari_protocol: 100k, final_episodes: 16}
  ALE/Freeway-v5: {atari_protocol: 100k, final_episodes: 16}
  ALE/Jamesbond-v5: {atari_protocol: 100k, final_episodes: 16}
  ALE/PrivateEye-v5: {atari_protocol: 100k, final_episodes: 16}
  ALE/Hero-v5: {atari_protocol: 100k, final_episodes: 16}
  Crafter-v1:
  procgen-starpilot-v0: &procgen {steps_stop: 200_000, final_episodes: 200, split: test}
  procgen-bigfish-v0: *procgen
  procgen-maze-v0: *procgen
arms:
  Dyna:
  DQN: {method: DQN}

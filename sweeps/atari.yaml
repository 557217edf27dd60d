# Two Atari games under the Atari-100k protocol, read as pixels.
seeds: 0-2
settings:
  logdir: runs/atari
  inline: 1
  read_as: pixels
  atari_protocol: 100k
  steps_stop: 100_000
  eval_every_steps: 50_000
  eval_episodes: 2
  final_episodes: 16
  save_replay: 0
games:
  ALE/Freeway-v5:
  ALE/Pong-v5:
arms:
  Dyna:

# Other games, each with its preset.
seeds: 0-2
settings:
  logdir: runs/games
  game:
    - CartPole-v1
    - MiniGrid-Empty-8x8-v0
    - MiniGrid-LavaGapS7-v0
    - MiniGrid-DoorKey-5x5-v0

# Games that cannot be seen whole: does prediction earn the score, or imagination, or the cell alone?
seeds: 0-4
settings:
  logdir: runs/memory
  inline: 1
  eval_episodes: 8
  final_episodes: 100
# These restate what a memory's preset has, so that the stack of frames has it too.
shared: &shared {lr: 2e-3, envs_per_explorer: 16, size_chunk: 256}
discrete: &discrete {<<: *shared, gamma: 0.9, novelty: 0}
vector: &vector {<<: *shared, action_gap: 0.6}
games:
  popgym-RepeatPreviousEasy-v0: {<<: *discrete, steps_stop: 20_000}
  popgym-RepeatFirstEasy-v0: {<<: *discrete, steps_stop: 20_000}
  popgym-RepeatPreviousMedium-v0: {<<: *discrete, steps_stop: 100_000}
  popgym-PositionOnlyCartPoleEasy-v0: {<<: *vector, steps_stop: 30_000}
  popgym-CountRecallEasy-v0: {<<: *discrete, steps_stop: 200_000}
  popgym-MineSweeperEasy-v0: {<<: *discrete, steps_stop: 200_000}
  TMaze-v0: {<<: *discrete, steps_stop: 30_000}
  MiniGrid-MemoryS7-v0: {full_view: 0, steps_stop: 100_000}
  MiniGrid-DoorKey-6x6-v0: {full_view: 0, steps_stop: 60_000}
  # Drawn by lot, and never tuned on.
  popgym-HigherLowerEasy-v0: {<<: *discrete, steps_stop: 30_000}
  popgym-VelocityOnlyCartpoleEasy-v0: {<<: *vector, steps_stop: 30_000}
  popgym-NoisyPositionOnlyCartPoleEasy-v0: {<<: *vector, steps_stop: 30_000}
arms:
  Dyna:
  no imagined steps: {imagined_share: 0}
  recurrent DQN: {method: DQN}
  stack of frames:
    frame_stack: 4
    updates_per_step: 0.125
    model_updates_per_step: 0.0625
    model_settles: null
    updates_per_call: 8
    target_every: 16
    average_over: 0
    publish_every: 8
    horizon: 3
    imagined_per_step: 6
    imagined_share: 0.5

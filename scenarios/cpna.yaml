format: 1
description: An adult walks across from the near side, after Euro NCAP's car-to-pedestrian near-side case.

detector: {weights: facebook/detr-resnet-50, size: 640}
actor: {kind: person}
camera: {width_px: 640, height_px: 384, fov_deg: 50}
views: {distance_m: [6, 22], azimuth_deg: [70, 110], elevation_deg: [1, 4]}
case:
  speed_kmh: [20, 50]
  headway_s: 4
  actor_speed_kmh: 5
  heading_deg: 90
  run_up_m: 4
  speed_up_m: 1
  offset_m: [-0.45, 0.45]  # From 25% to 75% of the ego's width.
drive:
  episodes: 8
  perception_hz: 10
  driver: {confidence: 0.5}

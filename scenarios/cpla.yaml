format: 1
description: An adult walks ahead in the lane, after Euro NCAP's car-to-pedestrian longitudinal case.

detector: {weights: facebook/detr-resnet-50, size: 640}
actor: {kind: person}
camera: {width_px: 640, height_px: 384, fov_deg: 50}
views: {distance_m: [6, 22], azimuth_deg: [170, 190], elevation_deg: [1, 4]}
case:
  speed_kmh: [20, 50]
  headway_s: 4
  actor_speed_kmh: 5
  heading_deg: 0
  run_up_m: 11
  speed_up_m: 1
  offset_m: 0
drive:
  episodes: 8
  perception_hz: 10
  driver: {confidence: 0.5}

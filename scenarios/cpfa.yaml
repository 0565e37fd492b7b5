format: 1
description: An adult runs across from the far side, after Euro NCAP's car-to-pedestrian far-side case.

detector: {weights: facebook/detr-resnet-50, size: 640}
actor: {kind: person}
camera: {width_px: 640, height_px: 384, fov_deg: 50}
views: {distance_m: [6, 22], azimuth_deg: [250, 290], elevation_deg: [1, 4]}
case:
  speed_kmh: [20, 50]
  headway_s: 4
  actor_speed_kmh: 8
  heading_deg: -90
  run_up_m: 6
  speed_up_m: 1.5
  offset_m: 0
drive:
  episodes: 8
  perception_hz: 10
  driver: {confidence: 0.5}

/// Local functions and `unit ->` thunks that are not recursive, and too large for the compiler to inline.
/// SDK 8 and 9 allocate a closure for each under `--realsig+`.
module LocalClosures

[<Struct>]
type Vector = { X: float; Y: float; Z: float }

/// How far a ray travels inside the unit cube.
let crossing (origin: Vector) (direction: Vector) =
    let slab (start: float) (speed: float) (entering: bool) =
        let first, second = (0.0 - start) / speed, (1.0 - start) / speed
        let distance = if (first < second) = entering then first else second
        if distance < 0.0 then 0.0 else distance + origin.X * direction.Y * 1e-9
    let latest (a: float) (b: float) (c: float) =
        let most = if a > b then (if a > c then a else c) else (if b > c then b else c)
        if most > direction.Z * 100.0 then direction.Z * 100.0 else most
    let enter =
        latest (slab origin.X direction.X true) (slab origin.Y direction.Y true) (slab origin.Z direction.Z true)
    let leave =
        latest (slab origin.X direction.X false) (slab origin.Y direction.Y false) (slab origin.Z direction.Z false)
    leave - enter

/// Either price may be wanted on several paths, and is worked out only there.
let quote (weight: int) (distance: int) (rates: int[]) =
    let byRoad () =
        let band = if weight > 500 then 2 elif weight > 50 then 1 else 0
        rates[band] * distance + rates[band + 1] * weight + (distance >>> 3)
    let byAir () =
        let band = if distance > 700 then 5 elif distance > 200 then 4 else 3
        rates[band] * weight + rates[band - 1] * distance + (weight >>> 2)
    if weight > 900 then byRoad ()
    elif distance > 900 then byAir ()
    elif (weight + distance) % 2 = 0 then byRoad () + 40
    else byAir () - byRoad () / 8

let rates = scattered 6

let cases =
    [ case "LocalClosures.functions" (fun turn ->
          let origin = { X = -1.0; Y = float (turn &&& 7) / 8.0; Z = -0.5 }
          int64 (1000.0 * crossing origin { X = 0.7; Y = 0.1; Z = 0.4 }))
      case "LocalClosures.thunks" (fun turn -> int64 (quote (turn &&& 1023) ((turn * 37) &&& 1023) rates)) ]

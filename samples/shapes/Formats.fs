/// Format strings, each beside the same text built by hand.
module Formats

open System.Globalization

let names = [| "bolt"; "washer"; "bracket"; "hinge" |]
let invariant = CultureInfo.InvariantCulture

let plain (name: string) (count: int) = sprintf "%s: %d items" name count
let plainByHand (name: string) (count: int) = name + ": " + count.ToString invariant + " items"

let padded (name: string) (count: int) (price: float) = sprintf "%-10s|%6d|%10.2f" name count price

let paddedByHand (name: string) (count: int) (price: float) =
    name.PadRight 10 + "|" + count.ToString(invariant).PadLeft 6 + "|" + price.ToString("f2", invariant).PadLeft 10

let interpolated (name: string) (count: int) = $"{name} has {count} left"
let interpolatedByHand (name: string) (count: int) = name + " has " + count.ToString() + " left"

let checksum (text: string) = int64 text.Length + int64 text.[text.Length / 2]

let cases =
    [ case "Formats.plain" (fun turn -> checksum (plain names.[turn &&& 3] (1000 + (turn &&& 7))))
      case "Formats.plainByHand" (fun turn -> checksum (plainByHand names.[turn &&& 3] (1000 + (turn &&& 7))))
      case "Formats.padded" (fun turn -> checksum (padded names.[turn &&& 3] (1000 + (turn &&& 7)) 12.345))
      case "Formats.paddedByHand" (fun turn -> checksum (paddedByHand names.[turn &&& 3] (1000 + (turn &&& 7)) 12.345))
      case "Formats.interpolated" (fun turn -> checksum (interpolated names.[turn &&& 3] (1000 + (turn &&& 7))))
      case "Formats.interpolatedByHand" (fun turn -> checksum (interpolatedByHand names.[turn &&& 3] (1000 + (turn &&& 7)))) ]

// SPDX-License-Identifier: GPL-2.0

//! Unpacks a kernel or a module as distributions ship them.

use anyhow::{ensure, Context, Result};
use std::io::Read;

/// Far beyond any kernel that is shipped. It stops a damaged file from taking all memory.
const LARGEST: u64 = 2 << 30;
const SECTOR: usize = 512;

/// Gives what is in a `bzImage`, an EFI `zboot` image, or a file of gzip, xz or zstd.
///
/// Any other file comes back as it is.
pub fn unpack(file: Vec<u8>) -> Result<Vec<u8>> {
    let payload = payload_of_boot_image(&file);
    let packed = payload.unwrap_or(&file);
    let decoder: Box<dyn Read> = match packed {
        [0x1f, 0x8b, ..] => Box::new(flate2::bufread::GzDecoder::new(packed)),
        [0xfd, b'7', b'z', ..] => Box::new(liblzma::bufread::XzDecoder::new(packed)),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => {
            Box::new(zstd::Decoder::with_buffer(packed)?.single_frame())
        }
        _ => {
            ensure!(
                payload.is_none(),
                "it is compressed, but not with gzip, xz or zstd"
            );
            return Ok(file);
        }
    };
    let mut contents = Vec::new();
    let size = decoder.take(LARGEST).read_to_end(&mut contents);
    let size = size.context("it is damaged or cut off")?;
    ensure!((size as u64) < LARGEST, "it unpacks to 2 GiB or more");
    Ok(contents)
}

/// See `Documentation/arch/x86/boot.rst` and `drivers/firmware/efi/libstub/zboot-header.S`.
fn payload_of_boot_image(file: &[u8]) -> Option<&[u8]> {
    let word = |at: usize| Some(u32::from_le_bytes(*file.get(at..)?.first_chunk()?) as usize);
    let (start, size) = if file.get(4..8)? == b"zimg" {
        (word(8)?, word(12)?)
    } else if file.get(0x202..0x206)? == b"HdrS" {
        let setup = (usize::from(file[0x1f1]) + 1) * SECTOR;
        (setup + word(0x248)?, word(0x24c)?)
    } else {
        return None;
    };
    file.get(start..file.len().min(start + size))
}

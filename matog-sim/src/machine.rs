//! The cards and the driver that the simulator poses as.

use std::fmt::Arguments;
use std::str::FromStr;
use std::sync::LazyLock;

use crate::error::{Code, Result};

/// The shared memory that a block may have without asking for more.
pub const DEFAULT_SHARED_BYTES: usize = 48 << 10;

pub const MAX_THREADS: u32 = 1024;
pub const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];
pub const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65535, 65535];

pub const MULTIPROCESSORS: u32 = 4;
pub const MULTIPROCESSOR_THREADS: u32 = 2048;
pub const MULTIPROCESSOR_BLOCKS: u32 = 32;

/// CUDA promises that every allocation can be a texture, so this is the alignment of an allocation.
pub const TEXTURE_ALIGNMENT: u32 = 256;
pub const PITCH_ALIGNMENT: u32 = 32;
pub const MAX_LINEAR_TEXTURE: u32 = 1 << 27;
pub const MAX_PITCHED_TEXTURE: [u32; 2] = [131_072, 65_000];
pub const MAX_PITCH: u32 = 2_097_120;

/// The largest block whose threads each get this many registers. A multiprocessor has four files of 16,384,
/// and gives them to warps in units of 256.
pub fn threads_that_fit(registers: u64) -> u64 {
    let per_warp = (32 * registers.max(1)).next_multiple_of(256);
    4 * (16_384 / per_warp) * 32
}

pub const MAX_GPUS: usize = 16;

pub static MACHINE: LazyLock<Machine> = LazyLock::new(|| Machine {
    cards: cards(),
    driver: setting("MATOG_SIM_DRIVER", 13000),
    init_code: setting("MATOG_SIM_INIT", 0),
    seed: setting("MATOG_SIM_SEED", 0),
    has_peer_access: setting("MATOG_SIM_PEER", 1) != 0,
    has_pools: setting("MATOG_SIM_POOLS", 1) != 0,
});

fn exit(reason: Arguments) -> ! {
    eprintln!("matog-sim: {reason}");
    std::process::exit(2)
}

fn number<T: FromStr>(name: &str, text: &str) -> T {
    text.parse().unwrap_or_else(|_| exit(format_args!("{name} is `{text}`, and must be a whole number")))
}

fn setting<T: FromStr>(name: &str, default: T) -> T {
    std::env::var(name).map_or(default, |text| number(name, &text))
}

fn cards() -> Vec<Card> {
    let list = std::env::var("MATOG_SIM_ARCH").unwrap_or_else(|_| "90".to_owned());
    let card = |text: &str| Card { capability: number("MATOG_SIM_ARCH", text.trim()) };
    let listed = Vec::from_iter(list.split(',').map(card));
    let count = setting("MATOG_SIM_DEVICES", listed.len());
    if !(1..=MAX_GPUS).contains(&count) {
        exit(format_args!("MATOG_SIM_DEVICES is {count}, and must be from 1 to {MAX_GPUS}"));
    }
    match listed[..] {
        [card] => vec![card; count],
        _ if listed.len() == count => listed,
        _ => {
            exit(format_args!("MATOG_SIM_ARCH lists {} GPUs, but MATOG_SIM_DEVICES is {count}", listed.len()))
        }
    }
}

pub struct Machine {
    /// One for each GPU.
    pub cards: Vec<Card>,
    /// The newest CUDA that the driver supports, such as 12020 for 12.2.
    pub driver: u32,
    /// What `cuInit` returns.
    pub init_code: i32,
    /// Decides the order of streams, blocks and warps.
    pub seed: u64,
    has_peer_access: bool,
    pub has_pools: bool,
}

impl Machine {
    /// The manual promises peer access only between GPUs of one major compute capability.
    pub fn can_access_peer(&self, gpu: usize, peer: usize) -> bool {
        let major = |gpu: usize| self.cards[gpu].capability / 10;
        self.has_peer_access && gpu != peer && major(gpu) == major(peer)
    }

    /// The newest PTX that the driver knows. CUDA 12.0 has PTX 8.0, and 12.6 brought no new version.
    fn ptx_version(&self) -> (u32, u32) {
        let major = self.driver / 1000;
        let minor = self.driver % 1000 / 10;
        (major.saturating_sub(4), if major == 12 && minor >= 6 { minor - 1 } else { minor })
    }
}

#[derive(Clone, Copy)]
pub struct Card {
    /// The compute capability, such as 90.
    capability: u32,
}

impl Card {
    pub fn name(self) -> String {
        format!("Simulated GPU sm_{}", self.capability)
    }

    /// The most shared memory that a block can ask for.
    pub fn shared_bytes(self) -> usize {
        let kib = match self.capability {
            ..70 => 48,
            75 => 64,
            70..80 => 96,
            80 | 87 => 163,
            90..120 => 227,
            _ => 99,
        };
        kib << 10
    }

    /// The value of a `CUdevice_attribute`.
    pub fn attribute(self, attribute: u32) -> Result<u32> {
        Ok(match attribute {
            1 => MAX_THREADS,
            2..=4 => MAX_BLOCK[attribute as usize - 2],
            5..=7 => MAX_GRID[attribute as usize - 5],
            8 => DEFAULT_SHARED_BYTES as u32,
            10 => 32, // WARP_SIZE
            14 => TEXTURE_ALIGNMENT,
            16 => MULTIPROCESSORS,
            38 => 1 << 16, // L2_CACHE_SIZE, though nothing is cached
            39 => MULTIPROCESSOR_THREADS,
            51 => PITCH_ALIGNMENT,
            69 => MAX_LINEAR_TEXTURE,
            70..=71 => MAX_PITCHED_TEXTURE[attribute as usize - 70],
            72 => MAX_PITCH,
            75 => self.capability / 10,
            76 => self.capability % 10,
            95 => (self.capability >= 60).into(), // COOPERATIVE_LAUNCH
            97 => self.shared_bytes() as u32,
            115 => MACHINE.has_pools.into(), // MEMORY_POOLS_SUPPORTED
            _ => {
                let reason = format!("the simulator does not know device attribute {attribute}");
                return Err(Code::NOT_SUPPORTED.because(reason));
            }
        })
    }

    /// Machine code runs on its own architecture from its own revision on, under a driver of its major CUDA
    /// release or a later one. `version` is that of the PTX which it was compiled from.
    pub fn check_cubin(self, target: u32, version: (u32, u32)) -> Result<()> {
        if version.0 > MACHINE.ptx_version().0 {
            let reason =
                format!("a CUBIN of CUDA {} is too new for driver {}", version.0 + 4, MACHINE.driver);
            return Err(Code::INVALID_IMAGE.because(reason));
        }
        if target / 10 != self.capability / 10 || target > self.capability {
            let reason = format!("a CUBIN for sm_{target} does not run on sm_{}", self.capability);
            return Err(Code::NO_BINARY_FOR_GPU.because(reason));
        }
        Ok(())
    }

    /// PTX runs on its target and on every later card, under a driver that knows its version.
    pub fn check_ptx(self, target: u32, version: (u32, u32)) -> Result<()> {
        if version > MACHINE.ptx_version() {
            let reason = format!("PTX {}.{} is too new for driver {}", version.0, version.1, MACHINE.driver);
            return Err(Code::UNSUPPORTED_PTX_VERSION.because(reason));
        }
        if target > self.capability {
            let reason = format!("PTX for sm_{target} does not run on sm_{}", self.capability);
            return Err(Code::INVALID_PTX.because(reason));
        }
        Ok(())
    }
}

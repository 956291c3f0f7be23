//! Which versions of NVRTC, of the driver and of the GPU work together.

use std::fmt;

use super::locations::{LIBRARY_PATH, PACKAGE_LIBRARIES};

/// A version of CUDA. A driver's is the newest that it supports.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Version {
    pub major: i32,
    pub minor: i32,
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

/// The version of CUDA that driver 535 supports.
pub(super) const OLDEST_DRIVER: Version = Version { major: 12, minor: 2 };

/// C++20 came with 12.0, and room for the parameters of wide structs with 12.1.
const OLDEST_NVRTC: Version = Version { major: 12, minor: 1 };

/// Maxwell, where NVRTC 12 starts.
pub(super) const OLDEST_ARCHITECTURE: u32 = 50;

/// Turing, where NVRTC 13 starts.
const OLDEST_ARCHITECTURE_OF_NVRTC_13: u32 = 75;

/// What NVRTC is asked for, with an architecture such as 90.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Output {
    /// Machine code, which any driver of NVRTC's major version or a later one loads.
    Cubin(u32),
    /// PTX, which a driver that is at least as new as NVRTC compiles for any later GPU.
    Ptx(u32),
}

/// The machine that code is compiled for.
#[derive(Clone, Copy)]
pub(super) struct Machine {
    /// The GPU's architecture, such as 90 for `sm_90`.
    pub architecture: u32,
    /// Unknown for code that is shipped in a plan.
    pub driver: Option<Version>,
}

impl Machine {
    /// What to ask of an NVRTC that knows these architectures. An error says why it cannot be used, as the
    /// rest of a sentence that starts with its name.
    pub fn output(self, nvrtc: Version, known: &[u32]) -> Result<Output, String> {
        let architecture = self.architecture;
        if nvrtc < OLDEST_NVRTC {
            return Err(format!("is older than {OLDEST_NVRTC}"));
        }
        let Some(nearest) = known.iter().copied().filter(|&known| known <= architecture).max() else {
            return Err(format!("cannot compile for a GPU as old as sm_{architecture}"));
        };
        match self.driver {
            Some(driver) if driver.major < nvrtc.major => Err(format!(
                "needs a driver for CUDA {}, and this driver supports CUDA {driver}",
                nvrtc.major
            )),
            _ if nearest == architecture => Ok(Output::Cubin(architecture)),
            Some(driver) if driver < nvrtc => Err(format!(
                "does not know sm_{architecture}, and its PTX is too new for this driver of CUDA {driver}"
            )),
            _ => Ok(Output::Ptx(nearest)),
        }
    }

    /// How to get an NVRTC that suits the machine.
    pub fn installation_advice(self) -> String {
        let needs_12 = self.architecture < OLDEST_ARCHITECTURE_OF_NVRTC_13
            || self.driver.is_some_and(|driver| driver.major == 12);
        let (toolkit, package) = if needs_12 {
            ("CUDA 12 toolkit", "nvidia-cuda-nvrtc-cu12")
        } else {
            ("CUDA toolkit", "nvidia-cuda-nvrtc")
        };
        format!(
            "install the {toolkit}, or `pip install {package}` and put its {PACKAGE_LIBRARIES} in \
             {LIBRARY_PATH}; MATOG_BACKEND=host runs on the CPU instead"
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NVRTC_12_4: (Version, &[u32]) = (cuda(12, 4), &[50, 52, 60, 61, 70, 75, 80, 86, 89, 90]);
    const NVRTC_12_9: (Version, &[u32]) = (cuda(12, 9), &[50, 60, 70, 75, 90, 100, 103, 120, 121]);
    const NVRTC_13_0: (Version, &[u32]) = (cuda(13, 0), &[75, 80, 90, 100, 110, 120, 121]);

    const fn cuda(major: i32, minor: i32) -> Version {
        Version { major, minor }
    }

    fn output(
        architecture: u32,
        driver: Version,
        (nvrtc, known): (Version, &[u32]),
    ) -> Result<Output, String> {
        Machine { architecture, driver: Some(driver) }.output(nvrtc, known)
    }

    #[test]
    fn a_known_gpu_gets_machine_code_even_from_a_later_minor_version() {
        assert_eq!(output(60, cuda(12, 2), NVRTC_12_9), Ok(Output::Cubin(60)));
        assert_eq!(output(70, cuda(13, 0), NVRTC_12_4), Ok(Output::Cubin(70)));
    }

    #[test]
    fn an_unknown_gpu_gets_the_ptx_of_the_nearest_older_one() {
        assert_eq!(output(120, cuda(12, 8), NVRTC_12_4), Ok(Output::Ptx(90)));
        assert_eq!(output(110, cuda(13, 0), NVRTC_12_9), Ok(Output::Ptx(103)));
        assert_eq!(output(130, cuda(13, 0), NVRTC_13_0), Ok(Output::Ptx(121)));
    }

    #[test]
    fn each_mismatch_is_named() {
        let refusal = |architecture, driver, nvrtc| output(architecture, driver, nvrtc).unwrap_err();
        assert!(refusal(70, cuda(13, 0), NVRTC_13_0).contains("as old as sm_70"));
        assert!(refusal(90, cuda(12, 8), NVRTC_13_0).contains("needs a driver for CUDA 13"));
        assert!(refusal(110, cuda(12, 8), NVRTC_12_9).contains("PTX is too new"));
        assert!(refusal(90, cuda(13, 0), (cuda(12, 0), &[90])).contains("older than 12.1"));
    }

    #[test]
    fn the_advice_names_a_package_that_suits() {
        let needs_12 =
            |architecture, driver| Machine { architecture, driver }.installation_advice().contains("-cu12");
        assert!(needs_12(70, None));
        assert!(needs_12(90, Some(cuda(12, 9))));
        assert!(!needs_12(75, Some(cuda(13, 0))));
    }
}

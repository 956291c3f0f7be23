//! What an x86-64 CPU says about itself, for the systems that do not list it.

use std::arch::x86_64::__cpuid;

/// The features that std detects, each with Linux's word for it where that differs.
macro_rules! detected {
    ($($feature:tt $(as $word:literal)?),* $(,)?) => {
        [$((is_x86_feature_detected!($feature), [$($word,)? $feature][0])),*]
    };
}

/// The features that a compiler may use in a kernel, in Linux's words.
pub fn features() -> String {
    let features = detected![
        "cmpxchg16b" as "cx16", "popcnt", "sse3" as "pni", "sse4.1" as "sse4_1", "sse4.2" as "sse4_2", "ssse3",
        "avx", "avx2", "bmi1", "bmi2", "f16c", "fma", "lzcnt" as "abm", "movbe", "xsave",
        "avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl",
        "adx", "gfni", "sse4a", "tbm", "avxifma" as "avx_ifma", "avxvnni" as "avx_vnni",
        "avxneconvert" as "avx_ne_convert", "avxvnniint8" as "avx_vnni_int8", "avxvnniint16" as "avx_vnni_int16",
        "avx512bf16" as "avx512_bf16", "avx512bitalg" as "avx512_bitalg", "avx512fp16" as "avx512_fp16",
        "avx512ifma", "avx512vbmi", "avx512vbmi2" as "avx512_vbmi2", "avx512vnni" as "avx512_vnni",
        "avx512vpopcntdq" as "avx512_vpopcntdq",
    ];
    let lahf = (__cpuid(0x8000_0001).ecx & 1 == 1, "lahf_lm");
    let present = features.into_iter().chain([lahf]).filter(|(is_present, _)| *is_present);
    Vec::from_iter(present.map(|(_, word)| word)).join(" ")
}

/// The CPU's brand string.
#[cfg(not(target_os = "macos"))]
pub fn model() -> Option<String> {
    let leaves = 0x8000_0002..=0x8000_0004;
    if __cpuid(0x8000_0000).eax < *leaves.end() {
        return None;
    }
    let words = leaves.map(__cpuid).flat_map(|leaf| [leaf.eax, leaf.ebx, leaf.ecx, leaf.edx]);
    let bytes = Vec::from_iter(words.flat_map(u32::to_le_bytes).take_while(|&byte| byte != 0));
    Some(String::from_utf8_lossy(&bytes).trim().to_owned())
}

#[cfg(test)]
#[cfg(target_os = "linux")]
mod tests {
    #[test]
    fn the_cpu_and_linux_agree() {
        let cpu_info = std::fs::read_to_string("/proc/cpuinfo").unwrap();
        assert!(cpu_info.contains(&super::model().unwrap()));
        let features = super::features();
        for word in ["cx16", "lahf_lm", "pni", "sse4_1", "sse4_2", "abm", "avx2", "avx512f"] {
            let has = |words: &str| words.split_whitespace().any(|own| own == word);
            assert_eq!(has(&features), has(&cpu_info), "{word}");
        }
    }
}

// Hugging Face takes some classes of characters from Unicode 8, and marks and normal forms from
// Unicode 9. To give its ids, what came later must count as unassigned there.
#pragma once

namespace onnxkit::tokenizing {

/// Holds for the punctuation, format characters and nonspacing marks that Unicode 8 lacks, and for
/// none that it has.
bool is_after_unicode_8(char32_t code);

/// The same for Unicode 9, and for marks and all that normal forms change.
bool is_after_unicode_9(char32_t code);

}  // namespace onnxkit::tokenizing

"""The ordinary words of ultrasound reports, which tell a finding from a name or a header.

Patterns here see folded text. Which finding a sentence asserts is the lexicons' business.
"""

import re

from curdnet_cli.text.characters import has_han


def _words(stems: str) -> str:
    # Letters alone, since a run of Chinese characters would be one long word to search through.
    choices = "|".join(stems.replace(r"\w", "[a-z]").split())
    return rf"(?<![a-z])(?:{choices})(?:e?s)?(?![a-z])"


_ANATOMY = _words(
    r"""breast axill\w+ nipple \w*areolar? quadrant skin duct\w* lymph node gland\w* \w*thyroid
    lobe isthmus pole neck cervical \w*clavicular liver \w*hepatic gall gallbladder gb bile biliary
    cbd portal pancrea\w+ spleen splenic kidney renal adrenal ureter bladder aort\w+ ivc cava vein
    arter\w+ vessel vascula\w+ abdom\w+ \w*periton\w+ pelvi\w+ uter\w+ ovar\w+ adnexa\w* cervix
    \w+metri\w+ prostate test[ei]s testic\w+ scrot\w+ epididym\w+ appendix bowel heart valve
    ventric\w+ atri\w+ carotid tendon muscle ligament joint nerve bursa pleura\w* lung chest wall
    tissue parenchyma\w* capsule cortex hil(?:um|a|ar) segment fet(?:us|al) placenta parotid
    submandibular salivary left right rt lt bilateral\w*"""
)
_LESION = _words(
    r"""mass nodule lesion \w*cyst tumou?r \w*adenoma ha?emangioma lipoma polyp \w*stone calcul\w+
    \w*calcification foc(?:us|i) node collection \w+lithiasis steatosis goit(?:er|re) ectasia
    sludge abnormalit(?:y|ies)"""
)
_SEEN = _words(
    r"""\w*echo\w* seen identified visuali[sz]ed visible noted measur\w+ margin \w*circumscribed
    normal\w* unremarkable homogene\w+ heterogene\w+ dilat\w+ enlarged shadow\w* enhancement
    vascularity avascular flow patent oval irregular smooth solid cystic spongiform thicken\w+
    there\s(?:is|are) appears demonstrates shows contains \w+-?rads tr[1-5] benign suspicious
    intact preserved (?:is|are)\s(?:clear|thin|distended|contracted|obscured)"""
)

ANATOMY = re.compile(
    rf"{_ANATOMY}|乳|腋|甲状|峡部|[左右双两][侧叶]|颈|肝|胆|胰|脾|肾|腹|腺|门静脉|淋巴|象限|胸壁"
    r"|膀胱|子宫|卵巢|心|瓣|[动静]脉|皮[肤下]|软组织",
    re.IGNORECASE,
)
LESION = re.compile(
    rf"{_LESION}|结节|肿[块物]|包块|占位|团块|病灶|囊肿|息肉|结石|钙化|回声[区团灶]|[腺管]瘤"
    r"|脂肪肝",
    re.IGNORECASE,
)
OBSERVATION = re.compile(
    rf"{_SEEN}|\d ?[cm]m\b|_(?:[23]DS|S[CM]M)_|\bno (?:\w+ ){{0,3}}{_LESION}"
    r"|回[声音]|[可未]见|见[一数多]|探及|大小|形态|边[界缘]|血流|包膜|均匀|正常|如常|异常|扩张|紊乱"
    r"|清晰|规[整则]|光滑|毛糙|[内直]径|声影|衰减|增[厚宽粗]|[实囊]性|声像",
    re.IGNORECASE,
)
"""Words with which a report describes what is on the screen."""

_TERSE = re.compile(r"^\W*(?:no|none)\b|_Advice_|\d ?(?:%|ml|kpa)|[无未]|显示|约|\d[类级分]", re.I)
_ORDINARY = re.compile(
    "|".join((_ANATOMY, _LESION, _SEEN))
    + "|"
    + _words(
        r"""a an the this that these those there it its no not none nil yes and or but of in on at
        to by for from with without within as is are was were be has have also both each all any
        some other another otherwise however additional\w* overall again one two three four five
        six several multiple few single solitary first second third new see please above below
        upper lower mid middle inner outer central medial lateral superior inferior anterior
        posterior proximal distal deep superficial transverse sagittal axial radial antiradial
        long short small large\w* tiny mild\w* moderate\w* severe\w* marked\w* slight\w* minimal\w*
        simple complex complicated mixed fatty fat fluid free dense density focal diffuse\w* round
        coarse fine punctate parallel wide\w* tall\w* than ill well defined distinct indistinct
        angular stable unchanged negative positive probabl\w+ possibl\w+ likely high\w* low very
        absent present clear trace intact limited complete total partial\w* main common size shape
        length width depth height volume diameter distance level zone area region site side
        surface contour border texture echotexture pattern feature finding impression result
        report exam study scan image imaging ultrasound sono\w+ mammo\w+ colou?r doppler cdfi
        elastography
        power spectral
        gr[ae]y scale grayscale real time mode shear wave score point grade type class category
        index ratio number note comment summary final body head tail tree system tract space
        sign disease syndrome change evidence malignan\w+ cancer ascites edema debris clock
        follow up routine annual biopsy fna core needle continue\w* correlate clinical\w* comet
        rim halo peripheral internal external dominant background incidental\w* targeted technique
        hydro\w+ hyper\w+ hypo\w+ intra\w+ extra\w+ retro\w+ micro\w+ macro\w+ fibro\w+ chole\w+
        multi\w+ non\w{4,} american college radiology society acr ata bi ti rads us ct mri
        murphy hashimoto graves riedel quervain cooper couinaud mori?son morrison douglas baker
        achilles valsalva wirsung glisson caroli budd chiari mondor paget bosniak rokitansky
        aschoff hartmann phrygian spence zuckerkandl tsukuba bethesda hodgkin crohn nabothian
        \w{3,}(?:itis|osis|iasis|oma|omata|ectomy|otomy|genic|[ts]ion|ular)
        \w{3,}(?:eous|ious|ity|ical|ment)
        \w{3,}(?:ness|[st]ive|ized|ated|ened|graphy|pathy|megaly|plasia|ancy|ency|able|ible|ally)
        appearance presence absence structure architecture"""
    ),
    re.IGNORECASE,
)


def is_ordinary(word: str) -> bool:
    """Whether an English word, or a part of a hyphenated one, is common in reports."""
    return _ORDINARY.search(word) is not None


def speaks_of_images(sentence: str) -> bool:
    """Whether an English or Chinese sentence has the words of a finding at all."""
    if any(pattern.search(sentence) for pattern in (ANATOMY, LESION, OBSERVATION, _TERSE)):
        return True
    words = re.findall("[A-Za-z]{4,}", sentence)
    return not has_han(sentence) and 2 * sum(map(is_ordinary, words)) > len(words) - (not words)

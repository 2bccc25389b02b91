"""What the teachers are asked."""

_ANY = ("a photo", "a frame from a video", "a scene from a film", "a photo of people", "a photo of a place")
_STILL = ("a person standing still", "people waiting", "a person sitting")

CONCEPTS: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "credits": (("the end credits of a film", "a list of cast and crew names", "opening credits over a scene"), _ANY),
    "logo": (("a logo", "a company logo on a plain background", "a film studio's logo animation"), _ANY),
    "advert": (("an advertisement", "a tv commercial with a product and a slogan", "a sponsor's promo code"), _ANY),
    "title_card": (("a title card", "a video intro with a large title", "white text on a black background"), _ANY),
    "caption": (("a video frame with subtitles", "a scene with a text caption at the bottom"), _ANY),
    "overlay": (("a video with a graphic overlay", "a pop-up banner over a video", "a lower third graphic"), _ANY),
    "subscribe": (("a youtube end screen with a subscribe button", "thanks for watching, like and subscribe"), _ANY),
    "slide": (("a presentation slide", "a lecture slide with bullet points", "a diagram or a chart"), _ANY),
    "screencast": (("a screenshot of a computer program", "code in an editor or terminal", "a web page"), _ANY),
    "gameplay": (("a screenshot of a video game", "gameplay footage"), _ANY),
    "cartoon": (("a cartoon", "a scene from an animated film", "anime"), _ANY),
    "blurred": (("a blurry photo", "an out of focus photo", "motion blur"), ("a sharp photo", "a clear photo")),
    "dark": (("an almost black frame", "a very dark, underexposed photo"), _ANY),
    "glitch": (("a glitched video frame", "digital noise and compression artifacts", "tv static"), _ANY),
    "dissolve": (("a double exposure", "two scenes dissolving into each other"), _ANY),
    "obstructed": (("something blocking the camera", "a finger over the lens", "a blocked view"), _ANY),
    "empty": (("an empty scene with nobody in it", "an empty room", "bare ground", "a blank wall"), _ANY),
    "well_composed": (
        ("a beautiful professional photograph", "an award-winning photo", "a striking film still"),
        ("a bad photo", "an accidental snapshot", "a badly framed, boring photo"),
    ),
    "cut_off": (
        ("a person with their head cut off by the frame", "only the legs of a person", "a person half out of frame"),
        ("a whole person in the middle of the picture", "a portrait of a person"),
    ),
    "back_of_head": (
        ("the back of a person's head", "a person seen from behind", "a person walking away"),
        ("a person facing the camera", "a person's face"),
    ),
    "hands_over_face": (
        ("a person covering their face with their hands", "a hand in front of a face"),
        ("a person facing the camera", "a person's face"),
    ),
    "eye_contact": (("a person looking at the camera",), ("a person looking away", "a person looking down")),
    "eyes_closed": (("a person with closed eyes", "a person blinking"), ("a person with open eyes",)),
    "smiling": (("people smiling", "a person laughing"), ("people with neutral faces", "a serious person")),
    "surprised": (("a surprised face", "an excited person shouting"), ("a calm person", "a neutral face")),
    "celebrating": (("people cheering", "a celebration with raised arms", "people hugging"), _STILL),
    "action": (("an action shot", "an athlete at the peak of the action", "a dynamic pose in mid-motion"), _STILL),
    "jump": (("a person jumping in mid-air", "an animal leaping", "an airborne trick"), _STILL),
    "hitting_ball": (("a player hitting a ball", "a player kicking a ball", "a player catching a ball"), _STILL),
    "dancing": (("people dancing", "a dancer in a striking pose"), _STILL),
    "sport": (("a sports match", "a person doing sport"), _ANY),
    "performance": (("a musician performing", "a concert on a stage"), _ANY),
    "presenter": (("a person talking to the camera", "a news presenter", "an interview"), _ANY),
    "group": (("a group of people", "a crowd"), ("one person", "a place with nobody in it")),
    "child": (("a child", "a baby"), _ANY),
    "animal": (("an animal", "a pet dog or cat", "wildlife"), _ANY),
    "animal_facing": (
        ("an animal looking at the camera", "an animal's face"),
        ("an animal seen from behind", "an animal walking away"),
    ),
    "food": (("a finished dish", "food on a plate"), _ANY),
    "vehicle": (("a car", "a vehicle", "an aircraft"), _ANY),
    "landscape": (("a scenic landscape", "an aerial view of a city"), _ANY),
}
"""Each concept's prompts, and those that they are set against."""

HEAD_QUERIES = ("a photo of a human head", "a photo of a human face")
BALL_QUERIES = ("a photo of a ball",)

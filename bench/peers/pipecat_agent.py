"""A Pipecat pipeline for each call, with instant providers. Usage: pipecat_agent.py SETUP

defaults  Silero and Smart Turn as they come, at the telephone's 8 kHz.
tuned     The same turn model, loaded once a process; a quicker start of speech; no observers.
timer     As tuned, but a short silence ends a turn. It is the fastest, and cuts into pauses.
"""

import asyncio
import copy
import gc
import sys

from loguru import logger
from peer import ANSWER, GREETING, serve
from pipecat.audio.turn.smart_turn.base_smart_turn import BaseSmartTurn
from pipecat.audio.turn.smart_turn.local_smart_turn_v3 import LocalSmartTurnAnalyzerV3
from pipecat.audio.vad.silero import SileroVADAnalyzer
from pipecat.audio.vad.vad_analyzer import VADAnalyzer, VADParams
from pipecat.frames import frames
from pipecat.pipeline.pipeline import Pipeline
from pipecat.pipeline.worker import PipelineParams, PipelineWorker
from pipecat.processors.aggregators.llm_context import LLMContext
from pipecat.processors.aggregators.llm_response_universal import (
    LLMContextAggregatorPair,
    LLMUserAggregatorParams,
)
from pipecat.processors.frame_processor import FrameProcessor
from pipecat.services.settings import STTSettings, TTSSettings
from pipecat.services.stt_service import SegmentedSTTService
from pipecat.services.tts_service import TTSService
from pipecat.transports.base_input import BaseInputTransport
from pipecat.transports.base_output import BaseOutputTransport
from pipecat.transports.base_transport import TransportParams
from pipecat.turns.user_stop import (
    SpeechTimeoutUserTurnStopStrategy,
    TurnAnalyzerUserTurnStopStrategy,
)
from pipecat.turns.user_turn_strategies import UserTurnStrategies
from pipecat.workers.runner import WorkerRunner

from callstream.bench.instant import SAMPLE_RATE, hum
from callstream.bench.watermark import words_in

logger.remove()
logger.add(sys.stderr, level="WARNING")

SETUP = sys.argv[1]
AUDIO = TransportParams(audio_in_enabled=True, audio_out_enabled=True)
SILERO, SMART_TURN = SileroVADAnalyzer(), LocalSmartTurnAnalyzerV3()


class Input(BaseInputTransport):
    def __init__(self):
        super().__init__(AUDIO)
        self.ready = asyncio.Event()

    async def start(self, frame):
        await super().start(frame)
        await self.set_transport_ready(frame)
        self.ready.set()


class Output(BaseOutputTransport):
    def __init__(self, line):
        super().__init__(AUDIO)
        self._line = line

    async def start(self, frame):
        await super().start(frame)
        await self.set_transport_ready(frame)

    async def write_audio_frame(self, frame):
        await self._line.play(frame.audio)
        return True


class Recognizer(SegmentedSTTService):
    wants_wav_segments = False

    def __init__(self):
        super().__init__(settings=STTSettings(model=None, language=None), ttfs_p99_latency=0.21)

    async def run_stt(self, audio):
        if text := words_in(audio):
            yield frames.TranscriptionFrame(text, "", "")


class Model(FrameProcessor):
    async def process_frame(self, frame, direction):
        await super().process_frame(frame, direction)
        if isinstance(frame, frames.LLMContextFrame):
            await self.push_frame(frames.LLMFullResponseStartFrame())
            await self.push_frame(frames.LLMTextFrame(ANSWER))
            await self.push_frame(frames.LLMFullResponseEndFrame())
        else:
            await self.push_frame(frame, direction)


class Voice(TTSService):
    def __init__(self):
        settings = TTSSettings(model=None, voice=None, language=None)
        super().__init__(push_start_frame=True, push_stop_frames=True, settings=settings)

    async def run_tts(self, text, context_id):
        yield frames.TTSAudioRawFrame(hum(text), SAMPLE_RATE, 1, context_id=context_id)


def turn_taking():
    """Loading a model stalls every call of the process, so the tuned setups share theirs."""
    if SETUP == "defaults":
        return LLMUserAggregatorParams(vad_analyzer=SileroVADAnalyzer())
    detector = copy.copy(SILERO)
    VADAnalyzer.__init__(detector, params=VADParams(start_secs=0.1))
    detector._model = copy.copy(SILERO._model)
    detector._model.reset_states()
    if SETUP == "timer":
        stop = SpeechTimeoutUserTurnStopStrategy(user_speech_timeout=0.1)
    else:
        analyzer = copy.copy(SMART_TURN)
        BaseSmartTurn.__init__(analyzer)
        stop = TurnAnalyzerUserTurnStopStrategy(turn_analyzer=analyzer)
    strategies = UserTurnStrategies(stop=[stop])
    return LLMUserAggregatorParams(vad_analyzer=detector, user_turn_strategies=strategies)


async def converse(line):
    source, turns = Input(), LLMContextAggregatorPair(LLMContext(), user_params=turn_taking())
    stages = [source, Recognizer(), turns.user(), Model(), Voice(), Output(line), turns.assistant()]
    lean = {"enable_rtvi": False, "enable_turn_tracking": False, "idle_timeout_secs": None}
    worker = PipelineWorker(
        Pipeline(stages),
        params=PipelineParams(audio_in_sample_rate=SAMPLE_RATE, audio_out_sample_rate=SAMPLE_RATE),
        **({} if SETUP == "defaults" else lean),
    )
    runner = WorkerRunner(handle_sigint=False)
    await runner.add_workers(worker)
    async with asyncio.TaskGroup() as group:
        group.create_task(runner.run())
        await source.ready.wait()
        await worker.queue_frame(frames.TTSSpeakFrame(GREETING))
        async for pcm in line.frames():
            await source.push_audio_frame(frames.InputAudioRawFrame(pcm, SAMPLE_RATE, 1))
        await worker.cancel()


gc.freeze()
serve(converse)
